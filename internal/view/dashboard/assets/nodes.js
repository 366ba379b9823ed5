// The map of nodes: a row each while they are few, and else a square each. It
// shows busy cores while the job is live, and afterwards who did the work.

const NODES_AS_ROWS = 12, CORES_AS_CELLS = 64;
const byName = new Intl.Collator("en", {numeric: true}).compare;
let focusedNode = 0;

function nodeTrouble(node) {
  if (node.state === "missing") return "never joined";
  if (node.state === "benched" || node.state === "lost") return node.state;
  return node.suspect ? "failures gather" : "";
}

function nodeText(node) {
  return lines(phrases(node.name, nodeTrouble(node) || node.state),
    node.cores && `${node.busy ?? 0} of ${counted(node.cores, "core")} busy`,
    node.gpus && `${node.busy_gpus ?? 0} of ${counted(node.gpus, "GPU")} busy`,
    `${counted(node.attempts ?? 0, "attempt")}, ${groupDigits(node.failed ?? 0)} failed`,
    node.held && `${duration(node.held)} of core time`);
}

function showNodes(job) {
  const live = isLive(job), nodes = [...job.nodes].sort((a, b) => byName(a.name, b.name));
  const mostHeld = Math.max(...nodes.map(node => node.held ?? 0));
  const load = node => (live ? node.busy / node.cores : node.held / mostHeld) || 0;
  show($("nodes-note"), nodes.length > 0 && phrases(
    counted(nodes.length + (job.more_nodes ?? 0), "node"), live ? "busy cores" : "core time",
    job.more_nodes && `${groupDigits(nodes.length)} shown`));
  if (!nodes.length) show($("nodes"), h("p.empty", "No worker has joined."));
  else show($("nodes"), nodes.length <= NODES_AS_ROWS ? nodeRows(nodes, load, live, job.state === "stopping") : nodeSquares(nodes, load, live));
}

const nodeButton = node => ({
  on: ["filter", {host: node.name}], "data-tip": nodeText(node), "aria-label": nodeText(node), "data-trouble": !!nodeTrouble(node),
});

function nodeRows(nodes, load, live, stopping) {
  const most = Math.max(...nodes.map(node => node.cores ?? 0));
  const meter = node => live && most > 0 && most <= CORES_AS_CELLS
    ? h("span.cells", {style: `--cells: ${most}`}, Array.from({length: node.cores ?? 0}, (_, i) => h(i < node.busy ? "i.busy" : "i")))
    : h("span.meter", h("i.busy", {style: `width: ${100 * Math.min(1, load(node))}%`}));
  return h("div.rows", nodes.map(node => h("button.node", nodeButton(node),
    h("span.clipped", node.name), meter(node),
    h("span.faint", !live ? duration(node.held ?? 0) : node.cores ? `${node.busy ?? 0}/${node.cores}` : "–"),
    h("span.remark", nodeTrouble(node) || live && node.state !== "active" && (stopping && node.cores ? "leaving" : node.state ?? "left")))));
}

function nodeSquares(nodes, load, live) {
  const side = nodes.length <= 64 ? 28 : nodes.length <= 300 ? 17 : nodes.length <= 1500 ? 10 : 6;
  const troubled = nodes.filter(nodeTrouble), named = troubled.slice(0, 5);
  focusedNode = Math.min(focusedNode, nodes.length - 1);
  return [
    h("div.squares", {style: `--side: ${side}px`, role: "toolbar", "aria-label": "Nodes; move with the arrow keys"},
      nodes.map((node, i) => h("button.node", {
        ...nodeButton(node), tabindex: i === focusedNode ? 0 : -1, "data-away": live && !node.cores,
        style: `--load: ${Math.round(100 * Math.min(1, load(node)))}%`,
      }))),
    h("p.scale.faint", h("span", live ? "idle" : "least", h("i.ramp"), live ? "full" : "most"),
      troubled.length > 0 && h("span", h("i.key", {"data-status": "failure"}), "in trouble: ",
        named.map((node, i) => [i > 0 && ", ", h("button.link", nodeButton(node), node.name)]),
        troubled.length > named.length && ` and ${groupDigits(troubled.length - named.length)} more`)),
  ];
}

// The squares are one stop for Tab, however many there are.
$("nodes").addEventListener("keydown", event => {
  const grid = event.target.closest(".squares");
  if (!grid) return;
  const squares = [...grid.children], from = squares.indexOf(event.target);
  const across = squares.filter(square => square.offsetTop === squares[0].offsetTop).length;
  const to = {
    ArrowLeft: from - 1, ArrowRight: from + 1, ArrowUp: from - across, ArrowDown: from + across, Home: 0, End: squares.length - 1,
  }[event.key];
  if (!squares[to]) return;
  event.preventDefault();
  squares[focusedNode].tabIndex = -1;
  squares[focusedNode = to].tabIndex = 0;
  squares[to].focus();
});
