"""Times that both ends of a link keep to."""

SPIN_SECONDS = 150e-6
"""How long a side polls before it sleeps, if its last wait was short. Waking a sleeper costs more than a
small op and its two messages together."""

TRIM_SECONDS = 1.0
"""How often pools give idle memory back to the system."""

GAUGE_SECONDS = 0.25
"""How often an actor tells its worker its load, for `actorflow status`."""
