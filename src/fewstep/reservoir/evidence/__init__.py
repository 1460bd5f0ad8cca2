"""What a rule is judged by: indices, intervals, droughts, stress tests, and the verdict."""
