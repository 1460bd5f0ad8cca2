"""Running a kernel for several runs at once, one in each lane of the vector registers.

One run's step waits on its last, so most of a core stands idle. A ``lane_kernel`` is written for
one run. Its optimised LLVM code is read (``listing``), given one path for all lanes (``flow``), and
written out again on vectors (``widening``). Each lane then does the same arithmetic as a run alone,
to the last bit. That holds only where rounding is fixed, so code with ``reorder=True`` is unfit.

Its first argument is the number of lanes. Other numbers are the same for every lane, and each lane
has its own copy of every array (``Lanes``). Whatever its source returns, the kernel returns whether
all went well. That is false, with its arrays in no useful state, if any lane raises an error or if
the code is unfit.
"""
