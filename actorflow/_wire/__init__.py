"""What crosses between processes: messages, frames and shared memory."""
