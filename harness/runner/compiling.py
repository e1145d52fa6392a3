"""The compile step of a case: its job becomes one of compiled models, which any backend or board can run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from harness.cases.steps import RUN, run_order
from harness.compilers.compiler import Compiler
from harness.compilers.outline import Outline
from harness.errors import BackendCrashed, CompilerFailed, Unavailable, Unsupported
from harness.runner.execution import Execution, Job, ended_by
from harness.runner.result import Verdict

FIXED_SHAPES = "cannot resize: a compiled model has fixed shapes"
COMPILERS_ENDINGS = (Unsupported, CompilerFailed, BackendCrashed)  # what is the compiler's own verdict


@dataclass(frozen=True)
class CompiledJob:
    job: Job  # its nodes are those that the compiler made for the accelerator
    is_cut: bool  # it lacks the runs from the first resize on
    left: tuple[int, ...] = ()  # those of `Job.watched` that the compiler left for the processor

    def finish(self, execution: Execution) -> Execution:
        """Turns the execution of this job into that of the source's."""
        execution = replace(execution, left=self.left)
        if self.is_cut and not execution.verdict:
            return replace(execution, verdict=Verdict.UNSUPPORTED, message=FIXED_SHAPES)
        return execution


def compile_job(compiler: Compiler, job: Job) -> CompiledJob:
    """Compiles the model of every session. Raises one of COMPILERS_ENDINGS, or Unavailable."""
    compile_once, models, refusal = cache(compiler.compile), [], None
    for session in job.sessions:
        try:
            models.append(compile_once(session.model, session.nodes))
        except Unsupported as reason:  # it must not hide a crash on the next model
            refusal = refusal or reason
    if refusal:
        raise refusal
    runs = _runs_before_a_resize(job)
    if not runs and run_order(job.protocol):
        raise Unsupported(FIXED_SHAPES)
    first, *others = (
        replace(session, model=model.content, nodes=model.nodes, watched=())
        for session, model in zip(job.sessions, models, strict=True)
    )
    left = tuple(node for node in job.watched if node in models[0].left)
    return replace(first_runs(replace(first, others=tuple(others)), runs), left=left)


def first_runs(job: Job, count: int) -> CompiledJob:
    """Keeps so many runs, counted over all sessions. Every session is still loaded and closed."""
    places = [place for place, step in enumerate(job.protocol) if step.action == RUN]
    steps = tuple(step for place, step in enumerate(job.protocol) if place not in places[count:])
    kept = [steps.count((RUN, number)) for number in range(len(job.sessions))]
    first, *others = (
        replace(session, feeds=session.feeds[:runs], outputs=session.outputs and session.outputs[:runs])
        for session, runs in zip(job.sessions, kept, strict=True)
    )
    return CompiledJob(replace(first, others=tuple(others), steps=steps), count < len(places))


def _runs_before_a_resize(job: Job) -> int:
    outlines, order = [Outline(session.model) for session in job.sessions], run_order(job.protocol)
    for count, (number, run) in enumerate(order):
        session, outline = job.sessions[number], outlines[number]
        shapes = [x.shape for x in session.feeds[run]]
        shapes += [shape for shape, _ in session.outputs[run]] if session.outputs else []
        if shapes != [port.shape for port in (*outline.inputs, *outline.outputs)][: len(shapes)]:
            return count
    return len(order)


def execute_compiled(compiler: Compiler, job: Job, execute: Callable[[Job], Execution]) -> Execution:
    """Compiles a job, and hands what the compiler made to `execute`."""
    try:
        compiled = compile_job(compiler, job)
    except (*COMPILERS_ENDINGS, Unavailable) as error:
        return ended_by(error, [])
    return compiled.finish(execute(compiled.job))
