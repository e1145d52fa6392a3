"""The pages of the faults found in real runtimes: an overview, and one page for each runtime."""

from collections.abc import Iterable, Iterator, Sequence

from harness.runner.known.findings import Fault, Runtime, runtimes, shipped_names

SOURCE = "harness/backends/findings"

_OVERVIEW = """
# Faults found in real runtimes

The suites and the fuzzer have found these faults. Each page gives the smallest input that we know for a
fault, and ends with what was run.

{table}

A fault that one runtime inherits from another is counted for both.

## How to read a row

A row starts with the fault's title, and its cause where that is known. Scales are the inputs', then the
output's. They are 1, and zero points are 0, unless the row gives them or the operator fixes them.

The last column names a case that fails because of the fault. A name with `fuzz_` is no case: it is the name
that `tflite-harness fuzz` gives to a fault that only it finds.

## How to reproduce a fault

Give the row's case to `repro`, with the options from the table above. It reduces the case and writes a
folder for a bug report. `run --case CASE` only judges it.

```sh
tflite-harness repro EXP-float32-nan --backend Xnnpack
```

## Known failures

`--known-failures shipped:NAME` excuses the faults of the backend NAME, in its default profile. The names
are {shipped}. A result that it excuses gives the fault's title and cause as its reason. This prints the
entries as a file that you can edit:

```sh
tflite-harness backends --print-known-failures Xnnpack
```
"""


def pages() -> dict[str, str]:
    rows = [
        [
            f"[{each.name}](findings/{each.page}.md)",
            str(len(each.faults) + len(_listed_elsewhere(each))),
            _how(each),
        ]
        for each in runtimes()
    ]
    rows.sort(key=lambda row: -int(row[1]))
    table = _table(["Runtime", "Faults", "Options that select it"], rows)
    overview = _OVERVIEW.format(table=table, shipped=", ".join(f"`{name}`" for name in shipped_names()))
    return {"findings.md": overview} | {
        f"findings/{each.page}.md": "\n\n".join(_page(each)) for each in runtimes()
    }


def _page(runtime: Runtime) -> Iterator[str]:
    yield f"# Faults found in {runtime.name}"
    yield runtime.introduction.strip()
    overview = "The [overview](../findings.md) says how to read a row and reproduce its fault."
    yield f"Select it with {_how(runtime)}. {overview}"
    for heading, section in runtime.sections.items():
        yield f"## {heading}"
        if "introduction" in section:
            yield section["introduction"].strip()
        yield _fault_table(fault for fault in runtime.faults if fault.section == heading)
    if shared := _listed_elsewhere(runtime):
        yield "## Shared with another runtime"
        yield _fault_table(shared)
    yield "## What was run"
    yield runtime.what_was_run


def _listed_elsewhere(runtime: Runtime) -> list[Fault]:
    """Finds its faults whose record is in another runtime's file."""
    others = (fault for other in runtimes() if other is not runtime for fault in other.faults)
    return [fault for fault in others if set(fault.backends) & set(runtime.backends)]


def _how(runtime: Runtime) -> str:
    options = (
        [runtime.selected_by] if runtime.selected_by else [f"--backend {name}" for name in runtime.backends]
    )
    return " or ".join(f"`{each}`" for each in options)


def _fault_table(faults: Iterable[Fault]) -> str:
    rows = []
    for fault in faults:
        reason = f"**{fault.title}**" + (f": {fault.cause}" if fault.cause else "")
        rows.append([reason, fault.input, fault.gives, fault.right, fault.notes, f"`{fault.case}`"])
    return _table(["Fault", "Input", "Gives", "Right", "Notes", "Case"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (
        " | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, ["---"] * len(header), *rows)
    )
    return "\n".join(f"| {line} |" for line in lines)
