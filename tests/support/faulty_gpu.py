"""GpuAcc with a kernel that fails on the device."""

from harness.backends.gpu_acc import GpuAcc

_FAILING = 'extern "C" __global__ void failing() { assert(threadIdx.x > 0); }'


class AssertsInTanh(GpuAcc):
    """A failed assertion ends the context as an illegal memory access does, and touches no memory."""

    def launch(self, name, grid, block, arguments):
        if name.startswith("TANH"):
            self.xp.RawKernel(_FAILING, "failing")((1,), (1,), ())
        super().launch(name, grid, block, arguments)
