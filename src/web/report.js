// The report's filters by process and thread.
/* global part, readData, startPage, stateLens */
"use strict";

{
  const data = readData();
  const process = /** @type {HTMLSelectElement} */ (part("process"));
  const thread = /** @type {HTMLSelectElement} */ (part("thread"));
  let chosen = data.owners.map(() => true);

  const choose = () => {
    const inProcess = (/** @type {Owner} */ owner) => !process.value || owner.process === Number(process.value);
    for (const option of thread.options) {
      option.hidden = option.disabled = option.value !== "" && !inProcess(data.owners[Number(option.value)]);
      if (option.hidden && option.selected) thread.value = "";
    }
    chosen = data.owners.map((owner, index) => (thread.value ? index === Number(thread.value) : inProcess(owner)));
  };

  const flame = startPage(
    data,
    stateLens((owner) => chosen[owner]),
    (link) => {
      process.value = "";
      thread.value = link.dataset.thread ?? "";
      choose();
    },
  );

  process.onchange = thread.onchange = () => {
    choose();
    flame.count();
  };
}
