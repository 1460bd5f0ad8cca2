"""Release rules: the learned one and its rivals, all fitted on the same years and information."""
