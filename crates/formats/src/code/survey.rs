//! What a report takes from a kernel's instructions and from those of the functions that it calls.

use std::cell::RefCell;

use ir::Outline;
use model::{Mix, Shape};
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::Dialect;

use super::{Registers, Walker};

/// The kernels surveyed so far. A library has copies of many, and most are the same in its next version.
pub struct Surveys {
    /// Finds the loops and the mix. That is an analysis, so the caller brings it.
    measure: Measure,
    known: RefCell<FxHashMap<MachineCode, Survey>>,
}

type Measure = fn(&Outline) -> Shape;

/// All that a survey rests on, unless the kernel makes calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MachineCode {
    pub fingerprint: u64,
    pub bytes: usize,
    pub dialect: Dialect,
    pub has_scratch_buffer: bool,
}

impl Surveys {
    pub fn new(measure: Measure) -> Self {
        Self { measure, known: RefCell::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// None if a word could not be decoded.
    pub shape: Option<Shape>,
    /// Those that the kernel and its known callees name.
    pub registers: Option<Registers>,
    /// Every call was followed, so no other register is used.
    pub is_complete: bool,
    pub undecoded: u32,
}

struct Callee {
    mix: Mix,
    registers: Registers,
    callees: Vec<u32>,
}

/// Surveys the kernels of one code object or one file of assembly.
pub struct Surveyor<'a> {
    surveys: &'a Surveys,
    walker: Walker,
    /// By section and address. None for one that could not be followed.
    callees: FxHashMap<(usize, u32), Option<Callee>>,
}

impl<'a> Surveyor<'a> {
    pub fn new(surveys: &'a Surveys) -> Self {
        Self { surveys, walker: Walker::default(), callees: FxHashMap::default() }
    }

    /// As [`Self::kernel`], but code that was met before is not walked again.
    pub fn machine_code(
        &mut self,
        code: MachineCode,
        place: (usize, u32),
        walk: impl FnMut(u32, &mut Walker) -> bool,
    ) -> Survey {
        if let Some(known) = self.surveys.known.borrow().get(&code) {
            return known.clone();
        }
        let survey = self.kernel(place, code.has_scratch_buffer, walk);
        let makes_no_call = survey.shape.as_ref().is_some_and(|it| it.mix.in_callees.is_none());
        if survey.is_complete && makes_no_call {
            self.surveys.known.borrow_mut().insert(code, survey.clone());
        }
        survey
    }

    /// `walk` takes the walker through the function at an address of `section`, and is false if there is none.
    pub fn kernel(
        &mut self,
        (section, address): (usize, u32),
        has_scratch_buffer: bool,
        mut walk: impl FnMut(u32, &mut Walker) -> bool,
    ) -> Survey {
        self.walker.begin(true, has_scratch_buffer);
        if !walk(address, &mut self.walker) {
            return Survey::default();
        }
        let own = self.walker.finish();
        if own.undecoded > 0 {
            return Survey { undecoded: own.undecoded, ..Survey::default() };
        }
        let (mut shape, mut registers) = ((self.surveys.measure)(&own.outline), own.registers);
        let mut is_complete = own.callees.is_some() && !own.outline.has_unknown_jump;
        let (mut pending, mut seen, mut mix) =
            (own.callees.unwrap_or_default(), FxHashSet::default(), Mix::default());
        while let Some(address) = pending.pop() {
            if !seen.insert(address) {
                continue;
            }
            let callee = self.callees.entry((section, address)).or_insert_with(|| {
                self.walker.begin(false, has_scratch_buffer);
                let found = walk(address, &mut self.walker).then(|| self.walker.finish())?;
                let mut mix = Mix::default();
                found.outline.blocks.values().for_each(|block| mix += block.mix);
                (found.undecoded == 0).then_some(Callee {
                    mix,
                    registers: found.registers?,
                    callees: found.callees?,
                })
            });
            is_complete &= callee.is_some();
            if let Some(callee) = callee {
                mix += callee.mix;
                registers = registers.map(|own| own.max(callee.registers));
                pending.extend(&callee.callees);
            }
        }
        shape.mix.in_callees = (is_complete && !seen.is_empty()).then_some(mix);
        Survey { shape: Some(shape), registers, is_complete, undecoded: 0 }
    }
}
