"""Testing the GPU stage, on a GPU or on a stand-in for one."""
