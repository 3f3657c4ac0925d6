//! What a report takes from a kernel's instructions and from those of the functions that it calls.

use std::cell::RefCell;

use ir::Outline;
use model::{Mix, Shape, SourceLine};
use rustc_hash::{FxHashMap, FxHashSet};
use target::Target;

use super::flow::Walk;
use super::{Registers, Walker};

/// The kernels surveyed so far. A library has copies of many, and most are the same in its next version.
pub struct Surveys {
    /// Finds the loops and the mix. That is an analysis, so the caller brings it.
    measure: Measure,
    known: RefCell<FxHashMap<MachineCode, Survey>>,
}

type Measure = fn(&Outline, Target) -> Shape;

/// All that a survey rests on, unless the kernel makes calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MachineCode {
    pub fingerprint: u64,
    pub bytes: usize,
    pub processor: &'static str,
    pub wave_size: u32,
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
    /// How far each of the shape's places is from the kernel's start, in bytes or in lines.
    pub offsets: Vec<u32>,
    /// Those that the kernel and its known callees name.
    pub registers: Option<Registers>,
    /// Every call was followed, so no other register is used.
    pub is_complete: bool,
    pub undecoded: u32,
    /// The callee that names the most registers, and those that the kernel itself names.
    pub heaviest: Option<(Reached, Registers)>,
    /// The callee with the most scratch instructions, if any has one.
    pub stack_user: Option<Reached>,
}

/// A function that a kernel calls, directly or not.
#[derive(Clone, Debug)]
pub struct Reached {
    address: u32,
    /// Its symbol.
    pub name: String,
    pub registers: Registers,
}

impl Survey {
    pub fn name_callees<'n>(&mut self, name_at: impl Fn(u32) -> Option<&'n str>) {
        let heaviest = self.heaviest.iter_mut().map(|(callee, _)| callee);
        for callee in heaviest.chain(&mut self.stack_user) {
            callee.name = format!("{:.4000}", name_at(callee.address).unwrap_or_default());
        }
    }

    /// Gives the shape's places their source lines. `line_at` takes one of `offsets`.
    pub fn locate(&mut self, mut line_at: impl FnMut(u32) -> Option<SourceLine>) {
        for (place, &offset) in self.shape.iter_mut().flat_map(Shape::places).zip(&self.offsets) {
            place.source = line_at(offset);
        }
    }
}

struct Callee {
    always_traps: bool,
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
        target: Target,
        place: (usize, u32),
        walk: impl FnMut(u32, &mut Walker) -> bool,
    ) -> Survey {
        if let Some(known) = self.surveys.known.borrow().get(&code) {
            return known.clone();
        }
        let survey = self.kernel(target, place, code.has_scratch_buffer, walk);
        let makes_no_call = survey.shape.as_ref().is_some_and(|it| it.mix.in_callees.is_none());
        if survey.is_complete && makes_no_call {
            self.surveys.known.borrow_mut().insert(code, survey.clone());
        }
        survey
    }

    /// `walk` takes the walker through the function at an address of `section`, and is false if there is none.
    pub fn kernel(
        &mut self,
        target: Target,
        (section, address): (usize, u32),
        has_scratch_buffer: bool,
        mut walk: impl FnMut(u32, &mut Walker) -> bool,
    ) -> Survey {
        self.walker.begin(true, has_scratch_buffer);
        if !walk(address, &mut self.walker) {
            return Survey::default();
        }
        let mut own = self.walker.finish();
        if own.undecoded > 0 {
            return Survey { undecoded: own.undecoded, ..Survey::default() };
        }
        let mut registers = own.registers;
        let mut is_complete = own.callees.is_some() && !own.outline.has_unknown_jump;
        let mut pending = own.callees.clone().unwrap_or_default();
        let mut seen = FxHashSet::default();
        let mut in_callees = Mix::default();
        while let Some(address) = pending.pop() {
            if !seen.insert(address) {
                continue;
            }
            let callee = self.callees.entry((section, address)).or_insert_with(|| {
                self.walker.begin(false, has_scratch_buffer);
                walk(address, &mut self.walker).then(|| Callee::new(self.walker.finish()))?
            });
            is_complete &= callee.is_some();
            if let Some(callee) = callee {
                in_callees += callee.mix;
                registers = registers.map(|own| own.max(callee.registers));
                pending.extend(&callee.callees);
            }
        }
        let known =
            seen.iter().filter_map(|&at| Some((at, self.callees[&(section, at)].as_ref()?)));
        let reached = |(address, callee): (u32, &Callee)| Reached {
            address,
            name: String::new(),
            registers: callee.registers,
        };
        let heaviest = known.clone().max_by_key(|&(at, it)| (it.registers.total(target), at));
        let heaviest = heaviest.map(reached).zip(own.registers);
        let stack_users = known.filter(|(_, it)| it.mix.scratch > 0);
        let stack_user = stack_users.max_by_key(|&(at, it)| (it.mix.scratch, at)).map(reached);

        // The last call goes first, as it alone can take a trap back.
        for call in own.calls.iter().rev() {
            if let Some(Some(callee)) = self.callees.get(&(section, call.callee)) {
                let traps = &mut own.outline.blocks[call.block].traps;
                *traps = callee.always_traps || (*traps && !call.is_last);
            }
        }

        let mut shape = (self.surveys.measure)(&own.outline, target);
        shape.mix.in_callees = (is_complete && !seen.is_empty()).then_some(in_callees);
        let steps = &own.outline.steps;
        let offset = |place: u32| steps[place as usize].address.wrapping_sub(address);
        let offsets = shape.places().map(|place| offset(place.instruction)).collect();
        Survey {
            shape: Some(shape),
            offsets,
            registers,
            is_complete,
            undecoded: 0,
            heaviest,
            stack_user,
        }
    }
}

impl Callee {
    /// None if it could not be followed.
    fn new(walk: Walk) -> Option<Self> {
        let mut mix = Mix::default();
        for block in walk.outline.blocks.values() {
            mix += block.mix;
        }
        (walk.undecoded == 0).then_some(Self {
            always_traps: walk.outline.certain_trap().is_some(),
            mix,
            registers: walk.registers?,
            callees: walk.callees?,
        })
    }
}
