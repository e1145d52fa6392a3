name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: Lint and all tests
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - name: Install micromamba, which fetches the software Vulkan driver
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/run
        env:
          HARNESS_TEST_FULL: "1" # as in make test-full

  conformance:
    name: ${{ matrix.title }}, shard ${{ matrix.shard }} of 2
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        backend: [CpuRef, CpuAcc, CudaOnHost]
        shard: [1, 2]
        include:
          - backend: CpuRef
            title: CpuRef
          - backend: CpuAcc
            title: CpuAcc
          - backend: CudaOnHost
            title: GpuAcc compile and host checks (no GPU)
    env:
      BACKEND: ${{ matrix.backend }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Compile the CUDA kernels with the pinned and the oldest NVRTC, and run them on a stub of the driver
        if: matrix.backend == 'CudaOnHost' && matrix.shard == 1
        run: |
          make .venv/has-gpu
          .venv/bin/python -c 'from harness.backends.gpu_acc import nvrtc; nvrtc.library()'
          make test ARGS="tests/interop/test_cuda_without_a_gpu.py tests/interop/test_gpu_acc_on_a_stub.py"
      - run: >-
          make conformance
          ARGS="-k $BACKEND --require-backend $BACKEND --shard=$SHARD/2 --json=results-$BACKEND-$SHARD.json"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results-${{ matrix.backend }}-${{ matrix.shard }}
          path: results-${{ matrix.backend }}-${{ matrix.shard }}.json
          overwrite: true

  mutation:
    name: Mutation score and false alarms
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: make mutation

  litert:
    name: ${{ matrix.backend }} against its known failures
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        backend: [LiteRtRef, LiteRtCpu, Xnnpack]
    env:
      BACKEND: ${{ matrix.backend }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: >-
          make conformance
          ARGS="-k $BACKEND --require-backend $BACKEND --known-failures=shipped:$BACKEND --json=results-$BACKEND.json"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results-${{ matrix.backend }}
          path: results-${{ matrix.backend }}.json
          overwrite: true

  report:
    name: One report of all backends and shards
    needs: [conformance, litert]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install --quiet --constraint constraints.txt .
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          merge-multiple: true
          path: results
      - run: tflite-harness report results --html report.html --markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: report.html
          overwrite: true

  gpu:
    name: GpuAcc on a GPU
    # Set the repository variable GPU_RUNNER to the label of a runner that has one.
    if: vars.GPU_RUNNER != '' && github.event_name == 'push'
    runs-on: ${{ vars.GPU_RUNNER }}
    steps:
      - uses: actions/checkout@v7
      - run: make .venv/has-test .venv/has-gpu
      - run: .venv/bin/python scripts/check_gpu.py build/gpu
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: gpu
          path: build/gpu
          overwrite: true
