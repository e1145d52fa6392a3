/* Proves which nodes XNNPACK runs, in a model of which it takes only a part.
 *
 * LiteRT's delegation metrics say how many nodes of all subgraphs are left to the runtime's own kernels, and its
 * profiler names those that run. The proof is complete once as many are named as are left. So it is not after a
 * truncated profile, or with such a node in a branch that did not run.
 *
 * The profile is that of a second copy of the model, in a process of its own. The runtime's kernels may abort or
 * hang, which is not XNNPACK's doing, and LiteRT inlines composites in a model that it profiles. */

#include "litert.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  bool is_composite, is_left;
} Node;

typedef struct {
  Node *nodes;    /* of all subgraphs, in memory that the profiling process shares */
  size_t *starts; /* where each subgraph's nodes start, and the end of the last */
  size_t subgraphs, count, composites;
  bool has_empty_subgraph;
  bool has_standard_composite; /* XNNPACK has kernels of its own for some of those named odml.* */
} Graph;

static bool read_metrics(Handle compiled, int *total, int *taken) {
  Handle metrics, accelerator;
  size_t accelerators;
  if (!litert.can_profile || litert.CompiledModelGetDelegationMetrics(compiled, &metrics) ||
      litert.GetDelegationMetricsTotalNodeCount(metrics, total) || litert.GetNumDelegationMetricsAccelerators(metrics, &accelerators))
    return false;
  for (*taken = 0; accelerators--;) {
    int count;
    if (litert.GetDelegationMetricsAccelerator(metrics, accelerators, &accelerator) ||
        litert.GetAcceleratorDelegationMetricsDelegatedNodeCount(accelerator, &count))
      return false;
    *taken += count;
  }
  return true;
}

bool may_take_a_part(Handle compiled) {
  int total, taken;
  /* A GPU or an NPU is asked for alone, and a compiled model's nodes are no longer those of the case. */
  return chosen.accelerator == ON_CPU && !runner_is_compiled() && read_metrics(compiled, &total, &taken) && taken > 0;
}

static bool read_node(Graph *graph, Handle subgraph, size_t index, Node *node) {
  Handle op;
  int code;
  const char *name;
  if (litert.GetSubgraphOp(subgraph, index, &op) || litert.GetOpCode(op, &code)) return false;
  if (code != OP_COMPOSITE) return true;
  node->is_composite = true;
  graph->composites++;
  if (litert.GetSHLOCompositeOpName(op, &name) || !strncmp(name, "odml.", 5)) graph->has_standard_composite = true;
  return true;
}

/* Returns false also if the model does not have the number of nodes that the metrics count. */
static bool read_graph(Graph *graph, Handle model) {
  if (litert.GetNumModelSubgraphs(model, &graph->subgraphs)) return false;
  graph->starts = reallocated(NULL, (graph->subgraphs + 1) * sizeof(size_t));
  graph->starts[0] = 0;
  for (size_t number = 0; number < graph->subgraphs; number++) {
    Handle subgraph;
    size_t start = graph->starts[number], count;
    if (litert.GetModelSubgraph(model, number, &subgraph) || litert.GetNumSubgraphOps(subgraph, &count)) return false;
    if ((graph->starts[number + 1] = start + count) > graph->count) return false;
    if (!count) graph->has_empty_subgraph = true;
    for (size_t i = 0; i < count; i++)
      if (!read_node(graph, subgraph, i, &graph->nodes[start + i])) return false;
  }
  return graph->starts[graph->subgraphs] == graph->count;
}

static void leave_composites(Graph *graph) {
  for (size_t i = 0; i < graph->count; i++) graph->nodes[i].is_left |= graph->nodes[i].is_composite;
}

static size_t count_left(const Graph *graph) {
  size_t left = 0;
  for (size_t i = 0; i < graph->count; i++) left += graph->nodes[i].is_left;
  return left;
}

static void read_profile(Graph *graph, Handle profiler) {
  int count;
  if (litert.GetNumProfilerEvents(profiler, &count) || count <= 0) return;
  ProfiledEvent *events = reallocated(NULL, (size_t)count * sizeof *events);
  if (litert.GetProfilerEvents(profiler, count, events)) count = 0;
  for (const ProfiledEvent *event = events; event < events + count; event++) {
    /* LiteRT applies XNNPACK again once it has inlined a composite that XNNPACK has left. */
    if (graph->composites == 1 && !strcmp(event->tag, "ModifyGraphWithDelegate")) leave_composites(graph);
    if (event->type != EVENT_OPERATOR || event->subgraph >= graph->subgraphs) continue;
    /* XNNPACK's own nodes, and those that were inlined, are numbered after the model's. */
    const size_t *start = &graph->starts[event->subgraph];
    if (event->node < start[1] - start[0]) graph->nodes[start[0] + event->node].is_left = true;
  }
  free(events);
}

/* Returns false if the process dies or hangs. A run that fails still names the nodes that it has reached. */
static bool profile_in_a_process(Graph *graph) {
  int status;
  pid_t child = fork();
  if (!child) {
    alarm(runner_timeout() < 3600 ? (unsigned)(runner_timeout() / 2) + 1 : 1800);
    Handle profiler = run_a_profiled_copy();
    if (profiler) read_profile(graph, profiler);
    _exit(0);
  }
  if (child < 0) return false;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) return false;
  return WIFEXITED(status) && !WEXITSTATUS(status);
}

/* A composite counts as taken also if the runtime calls its decomposition, and XNNPACK has all of that. */
static void list_taken(const Graph *graph, NodeIndices *taken) {
  bool has_decompositions = !graph->has_empty_subgraph;
  for (size_t i = graph->starts[1]; i < graph->count; i++)
    if (graph->nodes[i].is_left && !graph->nodes[i].is_composite) has_decompositions = false;
  taken->indices = reallocated(taken->indices, graph->starts[1] * sizeof(int));
  taken->count = 0;
  for (size_t i = 0; i < graph->starts[1]; i++)
    if (!graph->nodes[i].is_left || (graph->nodes[i].is_composite && has_decompositions)) taken->indices[taken->count++] = (int)i;
}

Proof find_taken_nodes(Handle model, Handle compiled, NodeIndices *taken) {
  int total, count;
  if (!read_metrics(compiled, &total, &count) || count >= total) return PROOF_FAILED;
  size_t left = (size_t)(total - count), size = (size_t)total * sizeof(Node);
  Graph graph = {.nodes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), .count = (size_t)total};
  if (graph.nodes == MAP_FAILED) return PROOF_FAILED;
  Proof proof = PROOF_FAILED;
  if (read_graph(&graph, model)) {
    if (!graph.has_standard_composite) leave_composites(&graph);
    if (count_left(&graph) == left || profile_in_a_process(&graph)) proof = count_left(&graph) == left ? PROOF_COMPLETE : PROOF_INCOMPLETE;
  }
  if (proof == PROOF_COMPLETE) list_taken(&graph, taken);
  free(graph.starts);
  munmap(graph.nodes, size);
  return proof;
}
