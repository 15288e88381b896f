// Plays clips, which are lists of [onset, length, MIDI pitch] in seconds, on a plain plucked sound.
const Player = (() => {
  const HARMONICS = [0, 1, 0.45, 0.25, 0.12, 0.07, 0.03];
  const ATTACK = 0.008, RELEASE = 0.03, HEADROOM = 0.6;
  let context = null, playing = null;

  function mostAtOnce(clip) {
    const edges = clip.flatMap(([onset, length]) => [[onset, 1], [onset + length - 0.005, -1]]);
    let now = 0, most = 1;
    for (const [, step] of edges.sort((a, b) => a[0] - b[0])) most = Math.max(most, now += step);
    return most;
  }

  // Puts the notes from `from` seconds onwards on an audio context. Returns their mixer and how long they last.
  function schedule(audio, clip, from = 0) {
    const mixer = new GainNode(audio, {gain: HEADROOM / mostAtOnce(clip) ** 0.75});
    const periodicWave = new PeriodicWave(audio, {imag: HARMONICS});
    const now = audio.currentTime + 0.1;
    let seconds = 0;
    mixer.connect(audio.destination);
    for (const [onset, length, pitch] of clip) {
      if (onset < from) continue;
      const start = now + onset - from, end = start + Math.max(length - RELEASE, 2 * ATTACK);
      const tone = new OscillatorNode(audio, {periodicWave, frequency: 440 * 2 ** ((pitch - 69) / 12)});
      const envelope = new GainNode(audio, {gain: 0});
      envelope.gain.setValueAtTime(0, start).linearRampToValueAtTime(1, start + ATTACK);
      envelope.gain.setTargetAtTime(0.2, start + ATTACK, 0.3).setTargetAtTime(0, end, RELEASE / 2);
      tone.connect(envelope).connect(mixer);
      tone.start(start);
      tone.stop(end + 5 * RELEASE);
      seconds = Math.max(seconds, onset + length - from);
    }
    return {mixer, seconds: seconds + 0.3};
  }

  function stop() {
    if (!playing) return;
    playing.mixer.disconnect();
    clearInterval(playing.timer);
    playing.button.setAttribute("aria-pressed", "false");
    playing.follow(null);
    playing = null;
  }

  // Makes a button start and stop a clip. `follow` is told the time in the clip as it plays, and null at the end.
  function attach(button, clip, from = 0, follow = () => {}) {
    button.setAttribute("aria-pressed", "false");
    button.onclick = () => {
      const wasPlaying = playing?.button === button;
      stop();
      if (wasPlaying) return;
      context ??= new AudioContext();
      context.resume();
      const started = context.currentTime, {mixer, seconds} = schedule(context, clip, from);
      const timer = setInterval(() => {
        const elapsed = context.currentTime - started;
        if (elapsed > seconds) stop(); else follow(from + elapsed - 0.1);
      }, 50);
      playing = {button, mixer, timer, follow};
      button.setAttribute("aria-pressed", "true");
    };
  }

  return {attach, schedule, stop};
})();
