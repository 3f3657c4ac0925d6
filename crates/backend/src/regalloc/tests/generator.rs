//! Seeded random programs out of SSA that keep more values alive than their budget has registers.
//!
//! Variables of many widths are written whole and in parts, copied, tied and carried round loops and across calls,
//! and the branches go anywhere, so some cycles have two entries and some reads have no definition on some paths.

use std::fmt::Write;

/// A processor, the function's calling convention and attributes, and the classes to draw from.
struct Setting {
    cpu: &'static str,
    convention: &'static str,
    attributes: &'static str,
    vectors: &'static [(&'static str, u32)],
}

const PLAIN: &[(&str, u32)] =
    &[("vgpr_32", 1), ("vgpr_32", 1), ("vreg_64", 2), ("vreg_96", 3), ("vreg_128", 4)];
const ALIGNED: &[(&str, u32)] = &[
    ("vgpr_32", 1),
    ("vgpr_32", 1),
    ("av_32", 1),
    ("agpr_32", 1),
    ("vreg_64_align2", 2),
    ("av_64_align2", 2),
    ("vreg_128_align2", 4),
];
const HALVES: &[(&str, u32)] = &[("vgpr_32", 1), ("vgpr_32", 1), ("vgpr_16", 0), ("vreg_64", 2)];
const SCALARS: &[(&str, u32)] = &[("sgpr_32", 1), ("sgpr_32", 1), ("sgpr_64", 2), ("sgpr_128", 4)];

const TIGHT: &str = r#""amdgpu-num-vgpr"="16" "amdgpu-num-sgpr"="28""#;
const SETTINGS: [Setting; 6] = [
    Setting { cpu: "gfx900", convention: "amdgpu_kernel", attributes: TIGHT, vectors: PLAIN },
    Setting { cpu: "gfx908", convention: "amdgpu_kernel", attributes: TIGHT, vectors: PLAIN },
    Setting { cpu: "gfx90a", convention: "amdgpu_kernel", attributes: TIGHT, vectors: ALIGNED },
    Setting { cpu: "gfx1100", convention: "amdgpu_kernel", attributes: TIGHT, vectors: HALVES },
    Setting { cpu: "gfx900", convention: "", attributes: "nounwind", vectors: PLAIN },
    Setting {
        cpu: "gfx942",
        convention: "amdgpu_kernel",
        attributes: "nounwind",
        vectors: ALIGNED,
    },
];

#[derive(Clone, Copy)]
struct Variable {
    number: usize,
    class: &'static str,
    /// 0 for a 16-bit variable.
    dwords: u32,
}

impl Variable {
    fn is_scalar(self) -> bool {
        self.class.starts_with('s')
    }
}

struct Generator {
    random: fastrand::Rng,
    variables: Vec<Variable>,
    has_halves: bool,
    has_calls: bool,
    text: String,
}

/// The processor and the module.
pub fn program(seed: u64) -> (&'static str, String) {
    let setting = &SETTINGS[seed as usize % SETTINGS.len()];
    let mut random = fastrand::Rng::with_seed(seed);
    let (vectors, scalars) = (random.usize(4..22), random.usize(3..22));
    let variables = (0..vectors + scalars).map(|number| {
        let classes = if number < vectors { setting.vectors } else { SCALARS };
        // The first of each file is one dword wide, so that there always is such a variable.
        let (class, dwords) =
            classes[if number % vectors == 0 { 0 } else { random.usize(..classes.len()) }];
        Variable { number, class, dwords }
    });
    let mut generator = Generator {
        variables: variables.collect(),
        has_halves: setting.vectors == HALVES,
        has_calls: setting.attributes != TIGHT,
        text: String::new(),
        random,
    };
    generator.blocks();
    let Setting { cpu, convention, attributes, .. } = setting;
    let registers: String = generator
        .variables
        .iter()
        .map(|each| format!("  - {{ id: {}, class: {} }}\n", each.number, each.class))
        .collect();
    let module = format!(
        "--- |\n  target triple = \"amdgcn-amd-amdhsa\"\n  declare void @callee()\n  \
         define {convention} void @f() #0 {{\n    ret void\n  }}\n  attributes #0 = {{ {attributes} }}\n...\n\
         ---\nname: f\ntracksRegLiveness: true\nisSSA: false\nregisters:\n{registers}\
         machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\nbody: |\n{}...\n",
        generator.text
    );
    (cpu, module)
}

impl Generator {
    fn line(&mut self, line: String) {
        writeln!(self.text, "    {line}").unwrap();
    }

    fn blocks(&mut self) {
        self.text += "  bb.0:\n    liveins: $vgpr0, $sgpr4\n";
        let count = self.random.u32(1..9);
        let late: Vec<Variable> =
            self.variables.iter().copied().filter(|each| each.number % 7 == 5).collect();
        for variable in self.variables.clone().into_iter().filter(|each| each.number % 7 != 5) {
            self.define(variable);
        }
        for block in 1..=count {
            writeln!(self.text, "  bb.{block}:").unwrap();
            if block == count.div_ceil(2) {
                late.iter().for_each(|&variable| self.define(variable));
            }
            (0..self.random.u32(0..24)).for_each(|_| self.statement());
            if self.random.u32(..5) == 0 {
                let (to, from) = (self.pick(|each| each.class == "sgpr_32"), self.dword(true));
                self.line(format!("%{} = S_MOV_B32_term {from}", to.number));
            }
            if self.random.u32(..4) > 0 {
                let target = self.random.u32(1..=count + 1);
                self.line(format!("S_CBRANCH_SCC1 %bb.{target}, implicit undef $scc"));
            }
        }
        writeln!(self.text, "  bb.{}:", count + 1).unwrap();
        for variable in self.variables.clone() {
            if self.random.u32(..4) > 0 {
                self.line(format!("S_NOP 0, implicit %{}", variable.number));
            }
        }
        self.line("SI_RETURN".into());
    }

    fn pick(&mut self, accepts: impl Fn(&Variable) -> bool) -> Variable {
        let accepted: Vec<&Variable> = self.variables.iter().filter(|each| accepts(each)).collect();
        *accepted[self.random.usize(..accepted.len())]
    }

    /// One dword of a variable that is in SGPRs or in VGPRs.
    fn dword(&mut self, scalar: bool) -> String {
        let variable = self
            .pick(|each| each.dwords > 0 && each.class.starts_with(if scalar { 's' } else { 'v' }));
        match variable.dwords {
            1 => format!("%{}", variable.number),
            dwords => format!("%{}.sub{}", variable.number, self.random.u32(..dwords)),
        }
    }

    fn define(&mut self, variable: Variable) {
        let (number, constant) = (variable.number, self.random.u32(..1000));
        let line = match (variable.class, self.random.u32(..3)) {
            ("sgpr_32", 0) => format!("%{number} = S_MOV_B32 {constant}"),
            ("vgpr_32", 0) => format!("%{number} = V_MOV_B32_e32 {constant}, implicit $exec"),
            (class, 0) if class.starts_with("vreg") => {
                format!("undef %{number}.sub1 = V_MOV_B32_e32 {constant}, implicit $exec")
            }
            ("sgpr_32", 1) if !self.text.contains("bb.1") => format!("%{number} = COPY $sgpr4"),
            ("vgpr_32", 1) if !self.text.contains("bb.1") => format!("%{number} = COPY $vgpr0"),
            _ => format!("S_NOP 1, implicit-def %{number}"),
        };
        self.line(line);
    }

    fn statement(&mut self) {
        let any = self.pick(|_| true);
        let ([a, b, c], [s, t]) =
            ([(); 3].map(|()| self.dword(false)), [(); 2].map(|()| self.dword(true)));
        let line = match self.random.u32(..16) {
            0 => return self.define(any),
            1 | 2 => format!("{a} = V_XOR_B32_e32 {b}, {c}, implicit $exec"),
            3 => format!("{a} = V_LSHLREV_B32_e32 {s}, {b}, implicit $exec"),
            4 => format!("{a} = V_FMAC_F32_e32 {b}, {c}, {a}, implicit $mode, implicit $exec"),
            5 => format!("{s} = S_MUL_I32 {t}, 3"),
            6 => format!("{a} = COPY {}", if self.random.bool() { b } else { s }),
            7 | 8 => {
                let other = self
                    .pick(|each| each.dwords == any.dwords && each.is_scalar() == any.is_scalar());
                format!("%{} = COPY %{}", any.number, other.number)
            }
            9 => {
                let other = self.pick(|_| true);
                let flag = if other.number == any.number { "" } else { "early-clobber " };
                format!("S_NOP 2, implicit-def {flag}%{}, implicit %{}", any.number, other.number)
            }
            10 if self.has_calls => format!(
                "$vgpr0 = COPY {a}\n    dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, @callee, csr_amdgpu, \
                 implicit $vgpr0, implicit-def $vgpr1\n    {b} = COPY $vgpr1"
            ),
            10 if self.has_halves => {
                let (whole, half) = (
                    self.pick(|each| each.class == "vgpr_32"),
                    ["lo16", "hi16"][self.random.usize(..2)],
                );
                format!("S_NOP 3, implicit-def %{}.{half}", whole.number)
            }
            11 => format!("$vcc_lo = COPY {s}\n    S_NOP 4, implicit $vcc_lo, implicit {t}"),
            12 if self.random.u32(..4) == 0 => format!("%{} = IMPLICIT_DEF", any.number),
            _ => format!("S_NOP 5, implicit %{}", any.number),
        };
        self.line(line);
    }
}
