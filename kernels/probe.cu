// The least that shows that a kernel can be compiled, launched and read back here.

KERNEL probe(int* lanes) { atomicAdd(lanes, 1); }
