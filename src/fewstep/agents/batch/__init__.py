"""Growing-batch control (Lange, Gabel and Riedmiller, 2012), which ``auto`` and ``lspi`` share.

With continuous observations, ``learner`` acts and remembers, and pauses for its agent to refit.
With discrete ones both agents are ``tabular``.
"""
