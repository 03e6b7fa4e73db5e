"""The array namespace: functions and operators that work on every kind of tensor."""
