// The stages of a job with dependencies: how far each is, and what holds up the rest of it.

function showStages(job) {
  const {stages} = job, complete = stages.filter(stage => stage.success === stage.tasks).length;
  $("stages").hidden = !stages.length;
  show($("stages"),
    h("h2", "Stages", h("small", `${complete} of ${stages.length} complete`)),
    h("ul.stages", stages.map(stage => stageRow(stage, job))));
}

function stageRow(stage, job) {
  const {tasks, success, failed, skipped, blocked, at_barrier: barred} = stage;
  const free = tasks - success - failed - skipped - blocked - barred;
  const parts = [
    ["success", success], ["failure", failed, "failed"], ["skipped", skipped, "skipped"],
    isLive(job) ? ["running", free, "running or ready"] : ["pending", free, "yet to run"],
    ["pending", blocked, `waiting for ${stage.waits_for?.join(", ") ?? "a parent"}`], ["pending", barred, "behind a barrier"],
  ].filter(([, count]) => count > 0);
  const named = !["(unnamed)", "(others)"].includes(stage.name);
  return h("li", {"data-key": stage.name},
    named ? h("button.link.clipped", {on: ["filter", {stage: stage.name}], title: stage.name}, stage.name) : h("span.clipped", stage.name),
    h("div.bar", {role: "progressbar", "aria-label": stage.name, "aria-valuemax": tasks, "aria-valuenow": success},
      parts.map(([status, count]) => h("i", {"data-status": status, style: `flex-grow: ${count}`}))),
    h("span.share", `${groupDigits(success)} of ${groupDigits(tasks)}`),
    h("span.holdups", parts.map(([status, count, text]) =>
      text && h("span", h("i.key", {"data-status": status}), `${groupDigits(count)} ${text}`))));
}
