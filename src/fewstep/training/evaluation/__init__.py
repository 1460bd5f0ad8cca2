"""What a run has learned: its greedy policy, that policy's score, and plots of it."""
