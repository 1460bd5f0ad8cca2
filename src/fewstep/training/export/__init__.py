"""Writing a policy as one file that works without fewstep: Python with NumPy, or C99."""
