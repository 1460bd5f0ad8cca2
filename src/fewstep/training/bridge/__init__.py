"""Between an environment and compiled code: making one, and its spaces, codecs and masks."""
