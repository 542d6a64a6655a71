"""The matmul of chips whose cube cores stage tiles in L1 and feed the cube from L0: Ascend."""
