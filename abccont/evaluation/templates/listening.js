// Each listener gets the pairs in their own order, and A and B their own way round. Answers are kept by a
// version's place in TEST, 0 or 1, and never by its letter.
const $ = (selector) => document.querySelector(selector);
const STORE = `abccont-listening-${TEST.test}`;
const RATINGS = ["musicality", "style", "computer"];
const COUNT = TEST.pairs.length;
let state;
const cards = [...document.querySelectorAll(".version")];

function shuffled(items) {
  const keyed = items.map((item) => [Math.random(), item]);
  return keyed.sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

function newListener() {
  const indices = [...TEST.pairs.keys()];
  return {
    listener: [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => byte.toString(16).padStart(2, "0")).join(""),
    background: null,
    step: 0,  // The welcome, then the pairs from 1, then the finish.
    order: shuffled(indices),
    answers: indices.map(() => ({
      shown_first: Math.round(Math.random()),
      preferred: null,
      known: false,
      versions: [0, 1].map(() => Object.fromEntries(RATINGS.map((name) => [name, null]))),
    })),
  };
}

function recall() {
  try {
    return JSON.parse(localStorage.getItem(STORE));
  } catch {
    return null;
  }
}

function remember() {
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    $("#unstored").hidden = false;
  }
}

function unanswered(answer) {
  return [answer.preferred, ...answer.versions.flatMap(Object.values)].filter((value) => value === null).length;
}

// Ties the radio buttons of one question to `owner[name]`.
function bind(root, name, owner, decode) {
  for (const input of root.querySelectorAll(`[data-question="${name}"]`)) {
    input.name = `${name}${cards.indexOf(root)}`;
    input.checked = owner[name] === decode(input.value);
    input.onchange = () => {
      owner[name] = decode(input.value);
      update();
    };
  }
}

function showPair(pair, answer) {
  const places = [answer.shown_first, 1 - answer.shown_first];
  const follow = (card) => (seconds) => {
    $("#opening").classList.toggle("sounding", seconds !== null && (!card || seconds < pair.join));
    card?.classList.toggle("sounding", seconds !== null && seconds >= pair.join);
  };
  $("#heading").textContent = `Tune ${state.step} of ${COUNT}`;
  $("#opening img").src = pair.opening.score;
  Player.attach($("#opening button"), pair.opening.clip, 0, follow(null));
  cards.forEach((card, side) => {
    const version = pair.versions[places[side]], [short, whole] = card.querySelectorAll(".play");
    card.querySelector("img").src = version.score;
    Player.attach(short, version.clip, pair.lead_in, follow(card));
    Player.attach(whole, version.clip, 0, follow(card));
    for (const name of RATINGS) bind(card, name, answer.versions[places[side]], JSON.parse);
  });
  bind($("#verdict"), "preferred", answer, (letter) => places["AB".indexOf(letter)] ?? letter);
  $("#known").checked = answer.known;
  $("#known").onchange = (event) => {
    answer.known = event.target.checked;
    update();
  };
}

function update() {
  const answer = state.answers[state.order[state.step - 1]];
  const left = answer ? unanswered(answer) : 0;
  const done = state.answers.filter((each) => !unanswered(each)).length;
  $("#next").disabled = state.background === null;
  $("#missing").textContent = left ? `${left} ${left > 1 ? "questions" : "question"} left on this tune` : "";
  $("#tally").textContent = `You have answered every question for ${done} of the ${COUNT} tunes.`;
  remember();
}

function show(step) {
  const index = state.order[step - 1];
  Player.stop();
  state.step = step;
  $("#back").hidden = step === 0;
  $("#welcome").hidden = step !== 0;
  $("#pair").hidden = $("#skip").hidden = index === undefined;
  $("#finish").hidden = step <= COUNT;
  $("#next").hidden = step > COUNT;
  bind($("#welcome"), "background", state, String);
  if (index !== undefined) showPair(TEST.pairs[index], state.answers[index]);
  update();
  $("#heading").focus({preventScroll: true});
  scrollTo(0, 0);
}

function save() {
  const {format, version, test} = TEST, {listener, background, order, answers} = state;
  const file = {format, version, test, listener, saved: new Date().toISOString(), background, order, answers};
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], {type: "application/json"}));
  link.download = `answers-${listener}.json`;
  link.click();
}

function start() {
  state = recall() ?? newListener();
  $("#back").onclick = () => show(state.step - 1);
  $("#next").onclick = () => show(state.step + 1);
  $("#skip").onclick = () => show(COUNT + 1);
  $("#save").onclick = save;
  $("#restart").onclick = () => {
    if (!confirm("This clears the answers kept in this browser. Have you saved them?")) return;
    state = newListener();
    show(0);
  };
  // A second tab would otherwise write its older answers over these.
  addEventListener("storage", (event) => {
    if (event.key !== STORE || !event.newValue) return;
    state = JSON.parse(event.newValue);
    show(state.step);
  });
  show(state.step);
}

// A local file that asks Chromium for its storage while loading now and then gets an empty one that keeps nothing.
addEventListener("load", () => setTimeout(start, 100));
