//! What MIR shows of why a function has its figures: its private arrays, and the callees that add to them.

use analysis::{Floor, ResourceUse};
use ir::{Function, IrModule, Operand, StackObjectKind};
use model::{Callee, ScratchKind, ScratchUse, SourceLine, display_name};
use rustc_hash::FxHashMap;
use target::Target;

const MOST_ARRAYS: usize = 8;
/// Bounds the way down a call graph, which may have cycles.
const MOST_CALLS: usize = 64;

/// The largest objects of the frame that are no spills.
pub fn private_arrays(func: &Function<'_>, ir: &IrModule<'_>) -> Vec<ScratchUse> {
    let mut objects = Vec::from_iter(func.stack.iter().enumerate().filter(|(_, object)| {
        // LLVM keeps a slot of one register for emergencies.
        object.kind == StackObjectKind::Default && !object.fixed && object.size > 4
    }));
    if objects.is_empty() {
        return Vec::new();
    }
    objects.sort_by_key(|(_, object)| std::cmp::Reverse(object.size));
    objects.truncate(MOST_ARRAYS);

    let mut first_uses = FxHashMap::default();
    for inst in func.all_insts() {
        for operand in func.operands(inst) {
            if let Operand::FrameIndex(index) = *operand
                && !first_uses.contains_key(&(index as usize))
                && let Some(at) = ir.source_location(func.text(func.insts[inst].trailer))
            {
                first_uses.insert(index as usize, at);
            }
        }
    }
    let mut arrays = Vec::new();
    for (index, object) in objects {
        let (declared_name, declared_at) = ir.variable(func.text(object.variable)).unzip();
        let own_name = Some(func.text(object.name)).filter(|name| !name.is_empty());
        let at = declared_at.flatten().or(first_uses.remove(&index));
        arrays.push(ScratchUse {
            name: declared_name.as_deref().or(own_name).map(|name| format!("{name:.200}")),
            source: at.map(|at| SourceLine { file: at.file, line: at.line }),
            ..ScratchUse::new(ScratchKind::PrivateArray, Some(object.size))
        });
    }
    arrays
}

/// A module's functions, with what each takes alone and with those that it reaches.
pub struct CallGraph {
    names: Vec<String>,
    callees: Vec<Vec<usize>>,
    alone: Vec<ResourceUse>,
    pub uses: Vec<ResourceUse>,
}

impl CallGraph {
    pub fn new(names: &[&str], alone: Vec<ResourceUse>) -> Self {
        let mut uses = alone.clone();
        let callees = analysis::add_callees(names, &mut uses);
        Self { names: names.iter().map(|&name| name.to_owned()).collect(), callees, alone, uses }
    }

    /// The function that gives `caller` its VGPRs, if that is another.
    pub fn heaviest_callee(&self, caller: usize, target: Target) -> Option<Callee> {
        let vgprs = |used: &ResourceUse| target.total_vgprs(used.vgprs, used.agprs);
        let heavier = |&at: &usize| {
            let callee = *self.callees[at].iter().max_by_key(|&&to| vgprs(&self.uses[to]))?;
            (vgprs(&self.uses[callee]) > vgprs(&self.alone[at])).then_some(callee)
        };
        let callee = std::iter::successors(heavier(&caller), heavier)
            .take(MOST_CALLS)
            .max_by_key(|&at| vgprs(&self.alone[at]))?;
        let name = &self.names[callee];
        Some(Callee {
            name: name.clone(),
            display_name: display_name(name).to_string(),
            total_vgprs: vgprs(&self.alone[callee]),
            caller_vgprs: vgprs(&self.alone[caller]),
        })
    }

    /// All that a function's scratch holds, given its own `arrays`.
    pub fn scratch(&self, function: usize, mut arrays: Vec<ScratchUse>) -> Vec<ScratchUse> {
        let alone = &self.alone[function];
        let mut uses = Vec::new();
        let in_arrays = arrays.iter().filter_map(|array| array.bytes).fold(0, u32::saturating_add);
        if alone.vgpr_spills > 0 && alone.scratch_bytes > in_arrays {
            uses.push(ScratchUse::new(ScratchKind::Spills, Some(alone.scratch_bytes - in_arrays)));
        }
        uses.append(&mut arrays);
        let in_callees = self.uses[function].scratch_bytes - alone.scratch_bytes;
        let deepest = self.callees[function].iter().max_by_key(|&&to| self.uses[to].scratch_bytes);
        if let Some(&callee) = deepest.filter(|_| in_callees > 0) {
            uses.push(ScratchUse {
                name: Some(display_name(&self.names[callee]).to_string()),
                ..ScratchUse::new(ScratchKind::CalleeStack, Some(in_callees))
            });
        }
        if matches!(self.uses[function].floor, Some(Floor::DynamicStack | Floor::Recursion)) {
            uses.push(ScratchUse::new(ScratchKind::DynamicStack, None));
        }
        uses
    }
}
