// Why tasks wait, shown while that is not plainly because all cores are busy.

function showWaiting(job) {
  const {waiting, cores} = job, allBusy = cores.total > 0 && cores.busy >= cores.total;
  $("waiting").hidden = !waiting.length || !isLive(job) || allBusy;
  show($("waiting"),
    h("h2", "Waiting", h("small", `${groupDigits(cores.total - cores.busy)} of ${counted(cores.total, "core")} idle`)),
    h("ul.longest", waiting.slice(0, 8).map(({tasks, text, retry_at: at}) => h("li", {"data-key": text},
      h("b", groupDigits(tasks)),
      h("span.clipped", {title: text}, `for ${text}`, at && `${tasks > 1 ? ", the first" : ""} at ${clock(at)}`)))));
}
