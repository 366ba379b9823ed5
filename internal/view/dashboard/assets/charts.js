// The charts, drawn as SVG at the size of their boxes.

const MARGIN = {left: 34, right: 6, top: 8, bottom: 20};

// plot gives the geometry of a chart of some columns, with values up to most.
function plot(box, columns, most) {
  const width = box.clientWidth, height = box.clientHeight;
  const rough = (most || 1) / 4, power = 10 ** Math.floor(Math.log10(rough));
  const tick = Math.max(1, [1, 2, 5, 10].find(n => n * power >= rough) * power);
  const ticks = Math.max(1, Math.ceil(most / tick - 0.01));
  const step = (width - MARGIN.left - MARGIN.right) / columns, base = height - MARGIN.bottom;
  const x = column => MARGIN.left + column * step;
  const y = value => base - (base - MARGIN.top) * value / (ticks * tick);
  const gap = Math.min(3, step / 5);
  return {
    x, y, step,
    // A bar that is not empty can be seen, however small beside the others.
    bar: (kind, column, value) => value > 0 && h("rect." + kind, {
      x: x(column) + gap / 2, width: step - gap, y: Math.min(y(value), base - 1.5), height: Math.max(base - y(value), 1.5), rx: gap / 2,
    }),
    line: points => "M" + points.map(([column, value]) => `${x(column).toFixed(1)},${y(value).toFixed(1)}`).join("L"),
    label: (column, text) => h("text", {
      x: x(column), y: height - 4, "text-anchor": x(column) > width - text.length * 3.5 ? "end" : "middle",
    }, text),
    hover: (column, tip) => h("rect.hover", {x: x(column), width: step, y: 0, height: base, "data-tip": tip}),
    draw: (label, ...marks) => show(box, h("svg", {width, height, role: "img", "aria-label": label},
      h("g.grid", Array.from({length: ticks + 1}, (_, i) => [
        h("line", {x1: x(0), x2: x(columns), y1: y(i * tick), y2: y(i * tick)}),
        h("text", {x: MARGIN.left - 6, y: y(i * tick) + 3.5, "text-anchor": "end"}, compact(i * tick)),
      ])), marks)),
  };
}

// timeColumns merges the points of a job into about as many columns as fit. A
// long time in which nothing ran, as between two starts, takes one column.
function timeColumns({step, points}, fit) {
  const idleShown = 8, merged = 2 ** Math.max(0, Math.ceil(Math.log2(points.length / fit)));
  const width = step * 1000 * merged, columns = [];
  const empty = time => ({time, steps: 0, ended: 0, failed: 0, rate: 0, held: 0, cpu: 0});
  for (const point of points) {
    const time = Math.floor(Date.parse(point.time) / width) * width, next = columns.at(-1)?.time + width;
    if (time - next > idleShown * width) columns.push({...empty(next), idle: (time - next) / 1000});
    else for (let t = next; t < time; t += width) columns.push(empty(t));
    if (columns.at(-1)?.time !== time) columns.push(empty(time));
    const column = columns.at(-1);
    column.steps++;
    column.ended += point.ended;
    column.failed += point.failed;
    column.rate += point.rate;
    column.held += point.busy_cores;
    column.cpu += point.cpu_cores;
  }
  columns.forEach((column, i) => {
    const partial = i === 0 || i === columns.length - 1;
    for (const mean of ["held", "cpu"]) column[mean] /= partial ? column.steps : merged;
    column.rate /= merged;
  });
  // Tasks end in bursts, so a partial column is taken to go on at its pace only up to its neighbour's height.
  for (const [column, neighbour] of columns.length > 1 ? [[columns[0], columns[1]], [columns.at(-1), columns.at(-2)]] : []) {
    column.rate = Math.min(column.rate * merged / column.steps, Math.max(column.rate, neighbour.rate));
  }
  return columns;
}

function timeAxis(p, columns, tipOf) {
  const span = columns.at(-1).time - columns[0].time, hour = 3600e3;
  const format = span > 20 * hour ? dayAndClock : span > hour / 3 ? clockMinutes : clock;
  const every = Math.ceil((format === dayAndClock ? 110 : 72) / p.step);
  return [
    h("g", columns.map((c, i) => i % every === 0 && (i === 0 || (columns.length - i) * p.step > (format === dayAndClock ? 40 : 20)) && p.label(i, format(c.time)))),
    h("g", columns.map((c, i) => c.idle > 0 && h("line.idle", {x1: p.x(i + 0.5), x2: p.x(i + 0.5), y1: MARGIN.top, y2: p.y(0)}))),
    h("g", columns.map((c, i) => p.hover(i, c.idle ? `Nothing ran for ${duration(c.idle)}` : lines(clock(c.time), tipOf(c, i))))),
  ];
}

const area = (p, kind, points) => [
  h("path.area." + kind, {d: p.line([[points[0][0], 0], ...points, [points.at(-1)[0], 0]])}),
  h("path.stroke." + kind, {d: p.line(points)}),
];

function drawProgress(box, job, columns) {
  const ended = [0], failed = [0];
  for (const column of columns) {
    ended.push(ended.at(-1) + column.ended);
    failed.push(failed.at(-1) + column.failed);
  }
  const goal = ended.at(-1) + job.total - job.done;
  const p = plot(box, columns.length, goal), curve = values => values.map((value, i) => [i, value]);
  p.draw(`${counted(ended.at(-1), "attempt")} ended so far`,
    h("line.goal", {x1: p.x(0), x2: p.x(columns.length), y1: p.y(goal), y2: p.y(goal)}),
    area(p, "held", curve(ended)), h("g", failed.at(-1) > 0 && area(p, "bad", curve(failed))),
    timeAxis(p, columns, (_, i) => lines(`${groupDigits(ended[i + 1])} ended`, failed[i + 1] && `${groupDigits(failed[i + 1])} failed`)));
  show($("progress-note"), "attempts ended");
}

function drawThroughput(box, _, columns) {
  const peak = Math.max(...columns.map(c => c.rate)), [seconds, unit] = rateUnit(peak / 2);
  const p = plot(box, columns.length, peak * seconds);
  p.draw(`Throughput, at most ${rate(peak)}`,
    h("g", columns.map((c, i) => p.bar("held", i, c.rate * seconds))),
    h("g", columns.map((c, i) => p.bar("bad", i, c.rate * seconds * c.failed / c.ended))),
    timeAxis(p, columns, c => lines(rate(c.rate), `${groupDigits(c.ended)} ended, ${groupDigits(c.failed)} failed`)));
  show($("throughput-note"), "attempts " + {s: "a second", min: "a minute", h: "an hour"}[unit]);
}

function drawCores(box, job, all) {
  // Tasks that still run are not counted yet, so the latest columns would show a fall that is none.
  const settled = all.filter((_, i) => all[i + 1]?.time < all.at(-1).time - 1000 * job.durations.p90);
  const columns = isLive(job) && settled.length > 1 ? settled : all;
  const peak = Math.max(...columns.map(c => Math.max(c.held, c.cpu))), p = plot(box, columns.length, peak);
  const steps = key => columns.flatMap((c, i) => [[i + 0.15, c[key]], [i + 0.85, c[key]]]);
  p.draw(`Cores over time, at most ${compact(peak)}`, area(p, "held", steps("held")), area(p, "cpu", steps("cpu")),
    timeAxis(p, columns, c => `${compact(c.held)} held by tasks that have ended\n${compact(c.cpu)} really used`));
}

function drawDurations(box, {bins, median, p90, longest}) {
  const note = `median ${duration(median)}, 90% within ${duration(p90)}`;
  const spare = Math.max(0, Math.floor((6 - bins.length) / 2)); // keeps a few bars from filling the chart
  const p = plot(box, bins.length + 2 * spare, Math.max(...bins.map(bin => bin.count))), every = Math.ceil(44 / p.step);
  const edges = [...bins.map(bin => bin.from), bins.at(-1).to];
  p.draw(`Durations: ${note}, longest ${duration(longest)}`,
    h("g", bins.map((bin, i) => p.bar("held", spare + i, bin.count))),
    h("g", edges.map((edge, i) => i % every === 0 && p.label(spare + i, roundDuration(edge)))),
    h("g", bins.map((bin, i) => p.hover(spare + i, `${roundDuration(bin.from)} to ${roundDuration(bin.to)}\n${counted(bin.count, "attempt")}`))));
  show($("durations-note"), note);
}

function showCharts(job) {
  if ($("throughput").clientWidth <= MARGIN.left + MARGIN.right) return; // as for a moment while the page is captured
  const drawNothing = id => show($(id), h("p.empty", "No task has ended yet."));
  const columns = timeColumns(job.throughput, $("throughput").clientWidth / 5);
  for (const [id, draw] of [["progress", drawProgress], ["throughput", drawThroughput], ["cores", drawCores]]) {
    if (columns.length) draw($(id), job, columns);
    else drawNothing(id);
  }
  if (job.durations.bins.length) drawDurations($("durations"), job.durations);
  else drawNothing("durations");
}
