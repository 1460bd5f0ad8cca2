"""The one place that reads users' files, and that writes CSV which is safe to open."""
