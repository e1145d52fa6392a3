PYTHON ?= python3
PYTHON_3_11 ?= python3.11
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable

# The tests fill every core with processes already, and BLAS's idle threads would spin beside them.
export OPENBLAS_NUM_THREADS ?= 1
# They start Python hundreds of times, and some containers forbid it to keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.NOTPARALLEL:
.PHONY: conformance report test-quick test test-full mutation interop-tools test-interop lint constraints

# Pass more to pytest with ARGS, as in: make conformance ARGS="-k CpuAcc"
conformance: .venv/has-test
	$(BIN)/pytest tests/conformance -n auto -p no:logging -p no:hypothesispytest \
		-p harness.plugin.terminal -q -rN -o console_output_style=classic $(ARGS)

# The page is written whatever the verdicts. The faults that docs/reference/findings.md describes count as known.
report: .venv/has-test
	$(BIN)/tflite-harness run --backend CpuRef --backend CpuAcc --backend LiteRtCpu --backend Xnnpack \
		--known-failures shipped:LiteRtCpu --known-failures shipped:Xnnpack \
		-n auto --json results.json --html report.html $(ARGS)

# For use while working. It leaves out the tests that start many processes or run every case.
QUICK := accuracy/test_accuracy.py cases/test_cases.py runner/test_runner.py delegate model ops reference report suites
test-quick: .venv/has-test
	$(BIN)/pytest -q -n auto --dist worksteal $(addprefix tests/unit/,$(QUICK)) $(ARGS)

# The extra `gpu` brings NVRTC, which compiles the CUDA kernels without a GPU.
# The plugin gets only the quick cases here, because tests/unit/cases/test_every_case.py runs far more.
test: .venv/has-test .venv/has-gpu .venv/oldest-nvrtc/ready .venv/has-browser
	$(BIN)/pytest -q -n auto --dist worksteal --harness-depth=quick $(ARGS)

# Planted faults that the suites catch, and correct variants that they blame: ARGS="softmax --each"
mutation: .venv/has-test
	$(BIN)/python -m mutation $(ARGS)

interop-tools: .venv/has-test .venv/has-onnx .venv/has-openvino .venv/has-tensorflow .venv/tflite-runtime/ready
interop-tools: .venv/has-verifier .venv/vulkan/icd.json
interop-tools: .venv/has-intel-npu
interop-tools: .venv/has-micro
interop-tools: .venv/has-vela
interop-tools: .venv/tosa-ready
interop-tools: .venv/arm/libLiteRt.so

test-interop: interop-tools
	$(BIN)/pytest tests/interop/heavy -q -n auto --dist worksteal $(ARGS)

# The same tests on every case, and the slowest ones too. Run it after a change to cases, bounds or kernels.
test-full:
	HARNESS_TEST_FULL=1 $(MAKE) test test-interop

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable ".[test,browser,gpu,intel-npu,lint,micro,onnx,openvino,tensorflow,vela,verifier]"
	{ head -n 1 constraints.txt; build/constraints/bin/pip freeze --exclude-editable; } > build/constraints.txt
	mv build/constraints.txt constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@

# The oldest NVRTC that pyproject.toml allows, apart from the pinned one.
.venv/oldest-nvrtc/ready: pyproject.toml | $(BIN)/python
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-deps --target $(@D) \
		"$$(sed -n 's/.*"\(nvidia-cuda-nvrtc\)>=\([0-9.]*\)[^;]*\(;[^"]*\)".*/\1==\2\3/p' pyproject.toml)"
	@mkdir -p $(@D) && touch $@

# tflite-runtime needs numpy 1, and has no wheel beyond Python 3.11.
.venv/tflite-runtime/ready: pyproject.toml constraints.txt | $(BIN)/python
	$(PYTHON_3_11) -m venv --clear $(@D)
	grep -v -e '^numpy=' -e '^ml_dtypes=' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --no-compile --constraint $(@D)/constraints.txt --editable ".[tflite-runtime]"
	@touch $@

# The extra `tosa`, without the old numpy that tosa-tools pins and that its programs do not need.
.venv/tosa-ready: .venv/has-verifier
	sed -n 's/^ *"\(tosa-.*==.*\)",$$/\1/p' pyproject.toml | \
		$(BIN)/python -m pip install --quiet --no-compile --no-deps --constraint constraints.txt --requirement /dev/stdin
	@touch $@

# LiteRT's library for 64-bit Arm, on which the runner in C runs under QEMU.
.venv/arm/libLiteRt.so: constraints.txt | $(BIN)/python
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --constraint constraints.txt --target $(@D)/wheel \
		--only-binary :all: --platform manylinux_2_27_aarch64 ai-edge-litert
	mv $(@D)/wheel/ai_edge_litert/libLiteRt.so $@ && rm -r $(@D)/wheel && touch $@

.venv/vulkan/icd.json: .ci/install-vulkan | $(BIN)/python
	.ci/install-vulkan $(@D)
