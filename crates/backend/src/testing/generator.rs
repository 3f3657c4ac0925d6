//! Seeded random programs in SSA for gfx90a, shaped to give every pass something to do and something to get wrong.
//!
//! Expressions recur, loops carry values that swap, and no value is used where it may be undefined.

use std::fmt::Write;

use super::templates::{CLASSES, EFFECTS, MASK, PAIR, PURE, QUAD, SCALAR, VECTOR};

const MOST_NESTING: u32 = 3;

#[derive(Clone)]
struct Expression {
    class: &'static str,
    text: String,
    sources: Vec<u32>,
}

struct Generator {
    random: fastrand::Rng,
    /// In layout order: each block's number and lines.
    blocks: Vec<(u32, Vec<String>)>,
    /// The values that may be used here.
    scope: Vec<(u32, &'static str)>,
    earlier: Vec<Expression>,
    values: u32,
    labels: u32,
    /// The observed thread may be off, so that no vector result is fit to branch on.
    masked: bool,
    /// Here there are no stores, calls or other effects, which would hold everything else in place.
    quiet: bool,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        random: fastrand::Rng::with_seed(seed),
        blocks: vec![(
            0,
            vec![
                "liveins: $sgpr4, $sgpr6_sgpr7, $vgpr0, $vgpr2_vgpr3, $vgpr4_vgpr5_vgpr6_vgpr7"
                    .into(),
            ],
        )],
        scope: Vec::new(),
        earlier: Vec::new(),
        values: 0,
        labels: 0,
        masked: false,
        quiet: false,
    };
    let arguments = [
        (SCALAR, "$sgpr4"),
        (MASK, "$sgpr6_sgpr7"),
        (VECTOR, "$vgpr0"),
        (PAIR, "$vgpr2_vgpr3"),
        (QUAD, "$vgpr4_vgpr5_vgpr6_vgpr7"),
    ];
    for (class, register) in arguments {
        generator.define(class, &format!("COPY {register}"));
    }
    generator.statements(4..14, 0);
    generator.emit("S_ENDPGM 0, implicit {s}, implicit {v}, implicit {v}, implicit {p}");
    let mut body = String::new();
    for (label, lines) in &generator.blocks {
        writeln!(body, "bb.{label}:\n{}", lines.join("\n")).unwrap();
    }
    formats::mir::with_body(&body)
}

impl Generator {
    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    /// None for a value that is out of scope.
    fn class_of(&self, value: u32) -> Option<&'static str> {
        self.scope.iter().find(|each| each.0 == value).map(|each| each.1)
    }

    /// Favours recent values, so that most have a use.
    fn pick(&mut self, class: &str) -> u32 {
        let fitting: Vec<u32> =
            self.scope.iter().filter(|value| value.1 == class).map(|value| value.0).collect();
        let oldest = if self.random.bool() { fitting.len().saturating_sub(2) } else { 0 };
        fitting[self.random.usize(oldest..fitting.len())]
    }

    fn fill(&mut self, class: &'static str, template: &str) -> Expression {
        let mut pieces = template.split('{');
        let mut filled =
            Expression { class, text: pieces.next().unwrap().to_owned(), sources: Vec::new() };
        for (kind, rest) in pieces.map(|piece| piece.split_once('}').unwrap()) {
            let operand = match "smvpq".find(kind) {
                Some(index) => {
                    let value = self.pick([SCALAR, MASK, VECTOR, PAIR, QUAD][index]);
                    filled.sources.push(value);
                    format!("%{value}")
                }
                None if kind == "o" => (4 * self.random.u32(..3)).to_string(),
                None => self.random.u32(1..4).to_string(),
            };
            write!(filled.text, "{operand}{rest}").unwrap();
        }
        filled
    }

    fn emit(&mut self, template: &str) {
        let line = self.fill("", template).text;
        self.blocks.last_mut().unwrap().1.push(line);
    }

    fn fresh(&mut self) -> u32 {
        self.values += 1;
        self.values
    }

    /// Defines a value that only the caller knows of.
    fn temporary(&mut self, class: &str, template: &str) -> u32 {
        let value = self.fresh();
        self.emit(&format!("%{value}:{class} = {template}"));
        value
    }

    fn define(&mut self, class: &'static str, template: &str) {
        let value = self.temporary(class, template);
        match class {
            _ if CLASSES.contains(&class) => self.scope.push((value, class)),
            _ if class.starts_with('s') => self.define(SCALAR, &format!("COPY killed %{value}")),
            _ => self.define(VECTOR, &format!("COPY killed %{value}")),
        }
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn current(&self) -> u32 {
        self.blocks.last().unwrap().0
    }

    /// Ends the block with a way into the next, which it starts.
    fn continue_in(&mut self, label: u32) {
        if !self.one_in(3) {
            self.emit(&format!("S_BRANCH %bb.{label}"));
        }
        self.blocks.push((label, Vec::new()));
    }

    fn statements(&mut self, count: std::ops::Range<u32>, depth: u32) {
        for _ in 0..self.random.u32(count) {
            let nests = depth < MOST_NESTING;
            match self.random.u32(..32) {
                0..3 if nests => self.uniform_if(depth + 1),
                3..5 if nests => self.repeat(depth + 1),
                5 if nests && !self.masked => self.divergent_if(depth + 1),
                6 if nests && !self.masked && !self.quiet => self.mask(depth + 1),
                7 if !self.quiet => self.call(),
                8 | 9 if !self.quiet => self.use_m0(),
                10..15 if !self.quiet => {
                    let effect = self.random.choice(EFFECTS).unwrap();
                    self.emit(effect);
                }
                15 => self.use_scc(),
                16 if !self.masked => self.cross_threads(),
                17 => self.partial_tuple(),
                18 if !self.quiet => self.store_and_reload(),
                19..25 => self.recur(),
                _ => self.compute(),
            }
        }
    }

    fn compute(&mut self) {
        let &(class, template) = self.random.choice(PURE).unwrap();
        let expression = self.fill(class, template);
        self.define(class, &expression.text);
        self.earlier.push(expression);
    }

    /// Computes again something from this or another branch, at times with two sources swapped.
    fn recur(&mut self) {
        let in_scope = |&source: &u32| self.class_of(source).is_some();
        let possible = self.earlier.iter().rev().filter(|each| each.sources.iter().all(in_scope));
        let Some(mut again) = self.random.choice(possible.take(4).cloned().collect::<Vec<_>>())
        else {
            return self.compute();
        };
        if let [first, second] = again.sources[..]
            && self.class_of(first) == self.class_of(second)
            && self.one_in(3)
        {
            again.text = again
                .text
                .replace(&format!("%{first}, %{second},"), &format!("%{second}, %{first},"));
        }
        self.define(again.class, &again.text);
    }

    /// A scalar load reads no EXEC, so only the store keeps it in its place.
    fn store_and_reload(&mut self) {
        self.emit(
            "GLOBAL_STORE_DWORDX4 {p}, {q}, 0, 0, implicit $exec :: (store (s128), addrspace 1)",
        );
        let load = "S_LOAD_DWORD_IMM {m}, {o}, 0 :: (load (s32), addrspace 1)";
        let loaded = self.temporary("sreg_32_xm0_xexec", load);
        self.emit(&format!("S_NOP 2, implicit killed %{loaded}"));
    }

    fn partial_tuple(&mut self) {
        let unset = self.temporary(VECTOR, "IMPLICIT_DEF");
        let pair = self
            .temporary(PAIR, &format!("REG_SEQUENCE {{v}}, %subreg.sub0, %{unset}, %subreg.sub1"));
        self.define(VECTOR, &format!("COPY %{pair}.sub0"));
    }

    fn cross_threads(&mut self) {
        if self.random.bool() {
            self.define("sreg_32_xm0", "V_READFIRSTLANE_B32 {v}, implicit $exec");
        } else {
            self.define(MASK, "V_CMP_LT_U32_e64 {v}, {v}, implicit $exec");
        }
    }

    fn use_scc(&mut self) {
        let compare = self.fill("", "S_CMP_EQ_U32 {s}, {i}, implicit-def $scc").text;
        for _ in 0..self.random.u32(1..3) {
            self.emit(&compare);
            self.define(SCALAR, "S_CSELECT_B32 {s}, {s}, implicit killed $scc");
            if self.random.bool() {
                self.recur();
            }
        }
    }

    fn use_m0(&mut self) {
        let value = if self.one_in(4) { 64 } else { -1 };
        match self.random.u32(..6) {
            0 => self.emit("$m0 = COPY {s}"),
            1 | 2 => self.emit(&format!("SI_INIT_M0 {value}, implicit-def $m0")),
            _ => self.emit(&format!("$m0 = S_MOV_B32 {value}")),
        }
        if self.random.bool() {
            self.define(VECTOR, "DS_READ_B32 {v}, {o}, 0, implicit $m0, implicit $exec :: (load (s32), addrspace 3)");
        } else {
            self.emit("DS_WRITE_B32 {v}, {v}, {o}, 0, implicit $m0, implicit $exec :: (store (s32), addrspace 3)");
        }
    }

    fn call(&mut self) {
        let between_m0_uses = self.one_in(3);
        if between_m0_uses {
            self.use_m0();
        }
        self.emit("$vgpr0 = COPY {v}");
        self.emit("dead $sgpr30_sgpr31 = SI_CALL {m}, 0, csr_amdgpu_gfx90ainsts, implicit $vgpr0, implicit-def $vgpr0");
        self.define(VECTOR, "COPY $vgpr0");
        if between_m0_uses {
            self.use_m0();
        }
    }

    /// Runs some code for fewer threads, by writing EXEC directly.
    fn mask(&mut self, depth: u32) {
        let (saved, outer) = (self.temporary(MASK, "COPY $exec"), self.scope.len());
        self.emit(&format!("$exec = S_AND_B64 %{saved}, {{m}}, implicit-def dead $scc"));
        self.masked = true;
        self.statements(1..5, depth);
        self.masked = false;
        self.emit(&format!("$exec = S_MOV_B64 %{saved}"));
        self.scope.truncate(outer);
        self.recur();
    }

    fn branch_uniformly(&mut self, to: u32) {
        self.emit("S_CMP_LT_U32 {s}, {s}, implicit-def $scc");
        let sense = self.random.usize(..2);
        if self.masked || self.random.bool() {
            return self.emit(&format!("S_CBRANCH_SCC{sense} %bb.{to}, implicit killed $scc"));
        }
        let some = self.temporary(MASK, "S_CSELECT_B64 {m}, 0, implicit $scc");
        self.emit(&format!("$vcc = S_AND_B64 $exec, killed %{some}, implicit-def dead $scc"));
        self.emit(&format!("S_CBRANCH_VCC{} %bb.{to}, implicit $vcc", ["Z", "NZ"][sense]));
    }

    /// One value of each class as it stands at the end of this block, written as a PHI's input.
    fn inputs(&mut self, classes: &[&str]) -> Vec<String> {
        classes
            .iter()
            .map(|class| format!("%{}, %bb.{}", self.pick(class), self.current()))
            .collect()
    }

    fn classes(&mut self, from: &[&'static str]) -> Vec<&'static str> {
        (0..self.random.u32(..4)).map(|_| *self.random.choice(from).unwrap()).collect()
    }

    fn arm(&mut self, classes: &[&str], depth: u32) -> Vec<String> {
        let (outer, was_quiet) = (self.scope.len(), self.quiet);
        self.quiet |= self.random.bool();
        self.statements(0..5, depth);
        let inputs = self.inputs(classes);
        self.scope.truncate(outer);
        self.quiet = was_quiet;
        inputs
    }

    fn join(&mut self, label: u32, classes: &[&'static str], first: &[String], second: &[String]) {
        self.continue_in(label);
        for ((class, first), second) in classes.iter().zip(first).zip(second) {
            self.define(class, &format!("PHI {first}, {second}"));
        }
    }

    /// A triangle or a diamond.
    fn uniform_if(&mut self, depth: u32) {
        let [then, otherwise, join] = [self.label(), self.label(), self.label()];
        let classes =
            if self.random.bool() { self.classes(&CLASSES) } else { self.classes(&[SCALAR, MASK]) };
        let (skipping, is_diamond) = (self.inputs(&classes), self.random.bool());
        self.branch_uniformly(if is_diamond { otherwise } else { join });
        self.continue_in(then);
        let first = self.arm(&classes, depth);
        if !is_diamond {
            return self.join(join, &classes, &first, &skipping);
        }
        self.emit(&format!("S_BRANCH %bb.{join}"));
        self.blocks.push((otherwise, Vec::new()));
        let second = self.arm(&classes, depth);
        self.join(join, &classes, &first, &second);
    }

    fn divergent_if(&mut self, depth: u32) {
        const CHANGES_EXEC: &str =
            "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
        let ([then, join], classes) = ([self.label(), self.label()], self.classes(&[VECTOR, PAIR]));
        let skipping = self.inputs(&classes);
        let saved = self.temporary(MASK, &format!("SI_IF {{m}}, %bb.{join}, {CHANGES_EXEC}"));
        self.continue_in(then);
        let taking = self.arm(&classes, depth);
        self.join(join, &classes, &taking, &skipping);
        self.emit(&format!("SI_END_CF %{saved}, {CHANGES_EXEC}"));
    }

    /// A loop that may be skipped, and may be left halfway. Its counter's every value is as likely as not to end it.
    fn repeat(&mut self, depth: u32) {
        let [header, latch, exit] = [self.label(), self.label(), self.label()];
        let classes = [self.classes(&CLASSES), vec![SCALAR]].concat();
        let (entering, was_quiet) = (self.inputs(&classes), self.quiet);
        let mut visible_after = None;
        if self.one_in(3) {
            self.branch_uniformly(exit);
            visible_after = Some(self.scope.len());
        }
        self.continue_in(header);
        let (position, carried) =
            (self.blocks.len() - 1, classes.iter().map(|_| self.fresh()).collect::<Vec<_>>());
        self.scope.extend(carried.iter().copied().zip(classes.iter().copied()));
        self.quiet |= self.random.bool();
        self.statements(1..6, depth);
        if self.one_in(3) {
            self.branch_uniformly(exit);
            visible_after.get_or_insert(self.scope.len());
            self.continue_in(latch);
            self.statements(1..4, depth);
        }
        let mut returning = self.inputs(&classes[..classes.len() - 1]);
        let counter = carried[carried.len() - 1];
        let next =
            self.temporary(SCALAR, &format!("S_ADD_I32 %{counter}, 1, implicit-def dead $scc"));
        returning.push(format!("%{next}, %bb.{}", self.current()));
        self.emit(&format!("S_CMP_LG_U32 %{next}, 8, implicit-def $scc"));
        self.emit(&format!("S_CBRANCH_SCC1 %bb.{header}, implicit $scc"));
        let phis = (0..carried.len()).map(|each| {
            format!(
                "%{}:{} = PHI {}, {}",
                carried[each], classes[each], entering[each], returning[each]
            )
        });
        self.blocks[position].1.splice(0..0, phis);
        self.continue_in(exit);
        self.scope.truncate(visible_after.unwrap_or(self.scope.len()));
        self.quiet = was_quiet;
    }
}
