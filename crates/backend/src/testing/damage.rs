//! Damaged programs get an error, and never a panic.

/// Cuts, repeats or swaps lines and words.
fn damage(text: &str, rng: &mut fastrand::Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for _ in 0..rng.usize(1..4) {
        let (at, other) = (rng.usize(..lines.len()), lines[rng.usize(..lines.len())].clone());
        let mut words: Vec<&str> = lines[at].split(' ').collect();
        let word = rng.usize(..words.len());
        match rng.u8(..5) {
            0 => words = vec![&other],
            1 => words.truncate(word),
            2 => _ = words.remove(word),
            3 => words[word] = rng.choice(other.split(' ').collect::<Vec<_>>()).unwrap(),
            _ => {
                words[word] = ["%4294967295,", "é", "((", "$vgpr1023_vgpr1024", "%0.sub31,", "-1,"]
                    [rng.usize(..6)]
            }
        }
        lines[at] = words.join(" ");
    }
    lines.join("\n")
}

#[test]
fn damaged_mir_never_panics() {
    let mut rng = fastrand::Rng::with_seed(7);
    for seed in 0..400 {
        let program = super::random_program(seed);
        let text =
            damage(if seed % 4 == 0 { formats::mir::EVERY_FORM } else { &program }, &mut rng);
        let outcome = std::panic::catch_unwind(|| {
            fuzzing::readers(text.as_bytes());
            fuzzing::pipeline(text.as_bytes());
        });
        assert!(outcome.is_ok(), "this panics:\n{text}");
    }
}
