"""The GPU route without a GPU: a stand-in driver, and an interpreter for what is launched on it."""
