"""The rows that speed.py prints. Each function yields those of one piece of work."""
