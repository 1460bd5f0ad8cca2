"""Where the steps not taken come from. Each of these follows ``core.model.Model``."""
