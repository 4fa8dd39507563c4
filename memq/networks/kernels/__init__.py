"""Fused kernels for the training unroll of the LSTM and the memory, with explicit gradients.

Autograd would run dozens of small operations and a weight-gradient matrix product per time step.
Here a CPU runs all steps in one call, a GPU runs one matrix product and one kernel per step, and
the weight gradient is a single product. The tests compare both with the networks' `advance`.
"""
