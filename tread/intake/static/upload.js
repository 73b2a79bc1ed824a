// Sends photos one at a time, and again after a failure: the server knows the same bytes.
const list = document.getElementById("uploads");
const text = list.dataset;
const PAUSES_S = [1, 2, 4, 8, 15, 30, 30, 60];
const SILENCE_MS = 120_000;
let queue = Promise.resolve();
let unsent = 0;

document.addEventListener("change", ({ target: input }) => {
  if (input.type !== "file") return;
  const rows = [...input.files].map((file) => {
    const body = new FormData(input.form);
    body.set("photo", file, "photo"); // a file's name may say too much
    const row = document.getElementById("upload").content.firstElementChild.cloneNode(true);
    row.querySelector("strong").textContent = file.name;
    row.querySelector("button").onclick = () => enqueue(input.form.action, body, row);
    if (file.size > text.maxBytes) fail(row, text.tooLarge, false);
    else enqueue(input.form.action, body, row);
    return row;
  });
  list.prepend(...rows);
  rows[0]?.scrollIntoView({ block: "nearest" });
  input.value = "";
});

addEventListener("beforeunload", (event) => unsent && event.preventDefault());

function enqueue(url, body, row) {
  unsent += 1;
  row.classList.remove("bad");
  row.querySelector("button").hidden = true;
  say(row, text.waiting);
  queue = queue.then(() => deliver(url, body, row)).finally(() => (unsent -= 1));
}

async function deliver(url, body, row) {
  for (const pause of PAUSES_S) {
    const { status, response } = await send(url, body, row);
    if (status === 200 && response?.html) {
      showReceipts(row, response.html);
      return refresh().catch(() => {});
    }
    if (status >= 400 && status < 500 && status !== 408) {
      return fail(row, response?.message ?? text.failed, status === 429);
    }
    say(row, text.retrying);
    await new Promise((resume) => {
      setTimeout(resume, pause * 1000 * (0.5 + Math.random()));
      addEventListener("online", resume, { once: true });
    });
  }
  fail(row, text.failed, true);
}

function send(url, body, row) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    let watchdog;
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => request.abort(), SILENCE_MS);
    };
    request.upload.onprogress = ({ loaded, total }) => {
      heard();
      row.querySelector("progress").value = loaded / total;
    };
    request.upload.onload = () => say(row, text.checking);
    request.onloadend = () => {
      clearTimeout(watchdog);
      resolve(request);
    };
    request.open("POST", url);
    request.setRequestHeader("Accept", "application/json");
    request.responseType = "json";
    say(row, text.sending);
    heard();
    request.send(body);
  });
}

async function refresh() {
  const answer = await fetch(location.pathname, { signal: AbortSignal.timeout(15_000) });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const [old, fresh] = [document, page].map((one) => one.getElementById("kits"));
  if (!fresh) return;
  // A form stays in place, for its camera may be open, or it may have the focus.
  const focused = document.activeElement;
  for (const form of old.querySelectorAll("form")) {
    fresh.querySelector(`[name=view][value="${form.view.value}"]`)?.closest("form").replaceWith(form);
  }
  old.replaceWith(fresh);
  focused.focus({ preventScroll: true });
}

// A refused photo may have no label, and only this page knows the file's name.
function showReceipts(row, html) {
  const receipts = document.createRange().createContextualFragment(html);
  for (const hint of receipts.querySelectorAll(".hint")) {
    hint.prepend(`${row.querySelector("strong").textContent} · `);
  }
  row.replaceWith(receipts);
}

function say(row, message) {
  row.querySelector("p").textContent = message;
  row.querySelector("progress").hidden = row.classList.contains("bad");
}

function fail(row, message, mayRetry) {
  row.classList.add("bad");
  row.querySelector("button").hidden = !mayRetry;
  say(row, message);
}
