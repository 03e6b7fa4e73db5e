"""The device side of actorflow: the actor process, its store and its back ends."""
