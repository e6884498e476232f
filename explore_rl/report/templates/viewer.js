// Text from models and simulators only ever goes into textContent.
const instances = JSON.parse(document.getElementById("episodes").textContent);
const picker = document.getElementById("instance");
const sides = [...document.querySelectorAll(".side")];
const MISSED = -1;
let episodes = [];

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text ?? "";
  return element;
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function addTurn(view, episode, turn, heading, text, reply, className = "") {
  const marks = episode.checkpoints.filter((mark) => mark[2] === turn);
  const box = add(view, "div", `turn ${marks.length && turn !== MISSED ? "covers" : ""} ${className}`);
  if (reply) add(box, "div", "reply", reply);
  add(box, "div", "action", heading);
  add(box, "div", "observation", text);
  for (const [kind, name] of marks) add(box, "span", `mark ${kind}`, name).title = kind;
}

function showEpisode(side) {
  const episode = episodes[side.querySelector("select").selectedIndex];
  const view = side.querySelector(".episode");
  view.replaceChildren();
  const ending = episode.ending.replace("_", " ");
  add(view, "p", "outcome", `${episode.turns.length} turns, ending: ${ending}. ECC ${episode.ecc.toFixed(3)}.`);
  if (episode.picture) add(view, "img", "").src = `data:image/svg+xml,${encodeURIComponent(episode.picture)}`;
  if (episode.knowledge) addTurn(view, episode, null, "Knowledge from exploring", episode.knowledge);
  addTurn(view, episode, 0, "Opening", episode.opening);
  episode.turns.forEach(([action, observation, kind, reply], index) => {
    const heading = `${index + 1}. ${action || "(no action)"}`;
    addTurn(view, episode, index + 1, heading, observation, reply === action ? "" : reply, kind);
  });
  if (episode.closing_reply) addTurn(view, episode, null, "Stopped", episode.closing_reply);
  if (episode.summary) addTurn(view, episode, null, "Summary", episode.summary);
  const missed = episode.checkpoints.filter((mark) => mark[2] === MISSED).length;
  addTurn(view, episode, MISSED, `Missed ${missed} of ${episode.checkpoints.length} checkpoints`, "", "", "missed");
}

async function showInstance() {
  const chosen = picker.selectedIndex;
  const unpacked = await unpack(instances[chosen][1]);
  if (chosen !== picker.selectedIndex) return;
  episodes = unpacked;
  const labels = episodes.map((each) => [each.subject, each.stage, each.kind, `try ${each.member + 1}`].filter(Boolean).join(" · "));
  const rival = episodes.findLastIndex((each) => each.kind === episodes[0].kind && each.stage === episodes[0].stage);
  sides.forEach((side, index) => {
    const select = side.querySelector("select");
    const kept = labels.indexOf(select.value);
    select.replaceChildren(...labels.map((label) => new Option(label)));
    select.selectedIndex = kept >= 0 ? kept : index && (rival || episodes.length - 1);
    showEpisode(side);
  });
}

for (const [name] of instances) picker.add(new Option(name));
picker.onchange = showInstance;
for (const side of sides) side.querySelector("select").onchange = () => showEpisode(side);
showInstance();
