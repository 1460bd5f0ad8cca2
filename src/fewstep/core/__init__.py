"""What every layer builds on: compilation, errors, random numbers and safe files."""
