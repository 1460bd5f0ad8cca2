"""The rule that a study hands out: its file, this month's release, and the year's outlook."""
