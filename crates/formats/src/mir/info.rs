//! Between the keys around a function's body and the typed function info, in both directions.
//!
//! The keys are printed from the text that they were read from, with what passes changed put in. So those that we
//! do not know stay as they were.

use ir::{ArgumentInfo, FrameInfo, Function, FunctionInfo, Property, StackObject, StackObjectKind};
use model::Result;
use strum::VariantArray;
use target::isa::PhysReg;

use super::yaml::Yaml;

const INFO: &str = "machineFunctionInfo";
const FRAME: &str = "frameInfo";
/// The keys whose values become figures. One that is not a number must not read as 0.
pub const NUMERIC_KEYS: [(&str, &str); 2] = [(INFO, "ldsSize"), (FRAME, "stackSize")];
/// These are printed from the function's arenas.
const LISTS: [&str; 4] = ["registers", "liveins", "fixedStack", "stack"];

pub fn register(node: &Yaml<'_>) -> Option<PhysReg> {
    PhysReg::parse(node.text()?.strip_prefix('$')?)
}

pub fn read(header: &Yaml<'_>, func: &mut Function<'_>) {
    for &property in Property::VARIANTS {
        if let Some(holds) = header.get(property.into()).flag() {
            func.properties.set(property, holds);
        }
    }
    let frame = header.get(FRAME);
    func.frame = FrameInfo {
        stack_size: frame.get("stackSize").number().unwrap_or(0),
        max_alignment: frame.get("maxAlignment").number().unwrap_or(1),
        awaits_layout: frame.get("isCalleeSavedInfoValid").flag() == Some(false),
    };
    func.info = function_info(header.get(INFO));
}

fn function_info(info: &Yaml<'_>) -> FunctionInfo {
    let holds = |key| info.get(key).flag() == Some(true);
    let number = |key| info.get(key).number();
    let arguments = info.get("argumentInfo");
    FunctionInfo {
        is_entry_function: holds("isEntryFunction"),
        lds_bytes: number("ldsSize"),
        dynamic_lds_alignment: number("dynLDSAlign").unwrap_or(1),
        is_memory_bound: holds("memoryBound") || holds("waveLimiter"),
        occupancy: number("occupancy"),
        max_memory_cluster_dwords: number("maxMemoryClusterDWords"),
        wave_dispatch_sgprs: number("numWaveDispatchSGPRs").unwrap_or(0),
        wave_dispatch_vgprs: number("numWaveDispatchVGPRs").unwrap_or(0),
        scratch_descriptor: register(info.get("scratchRSrcReg")),
        frame_pointer: register(info.get("frameOffsetReg")),
        stack_pointer: match info.get("stackPtrOffsetReg") {
            Yaml::Absent => PhysReg::parse("sp_reg"),
            stated => register(stated),
        },
        exec_copy: register(info.get("sgprForEXECCopy")),
        long_branch: register(info.get("longBranchReservedReg")),
        agpr_copy: register(info.get("vgprForAGPRCopy")),
        wwm_reserved: info.get("wwmReservedRegs").items().iter().filter_map(register).collect(),
        arguments: ArgumentInfo {
            registers: arguments
                .entries()
                .iter()
                .filter_map(|(_, each)| register(each.get("reg")))
                .collect(),
            has_flat_scratch_init: !arguments.get("flatScratchInit").entries().is_empty(),
            scratch_wave_offset: register(arguments.get("privateSegmentWaveByteOffset").get("reg")),
        },
    }
}

pub fn stack_object(
    func: &mut Function<'_>,
    entry: &Yaml<'_>,
    id: u32,
    fixed: bool,
) -> StackObject {
    let mut spelling = String::new();
    entry.print_inline(&mut spelling);
    let kind = entry.get("type").text().and_then(|kind| kind.parse().ok());
    StackObject {
        id,
        fixed,
        kind: kind.unwrap_or(StackObjectKind::Default),
        size: entry.get("size").number().unwrap_or(0),
        alignment: entry.get("alignment").number().unwrap_or(1).max(1),
        is_sgpr_spill: entry.get("stack-id").text() == Some("sgpr-spill"),
        name: func.add_text(entry.get("name").text().unwrap_or_default()),
        variable: func.add_text(entry.get("debug-info-variable").text().unwrap_or_default()),
        spelling: func.add_text(&spelling),
    }
}

pub fn stack_entry(func: &Function<'_>, object: &StackObject) -> Yaml<'static> {
    if !object.spelling.is_empty() {
        return Yaml::Printed(func.text(object.spelling).to_owned());
    }
    Yaml::map([
        ("id", Yaml::plain(object.id)),
        ("type", Yaml::plain(<&str>::from(object.kind))),
        ("size", Yaml::plain(object.size)),
        ("alignment", Yaml::plain(object.alignment)),
    ])
}

/// The keys to print, but for the lists and the body.
pub fn header<'f>(func: &'f Function<'_>) -> Result<Yaml<'f>> {
    let mut entries = Vec::new();
    for &span in &func.verbatim.header {
        let text = func.text(span);
        // The reader has bounded the depth.
        if let Yaml::Map(more) = Yaml::parse(text, 0..text.len(), usize::MAX)? {
            entries.extend(more);
        }
    }
    let mut header = Yaml::Map(entries);
    LISTS.iter().for_each(|key| _ = header.remove(key));
    if func.verbatim.header.is_empty() {
        *header.entry("name") = Yaml::quoted(&func.name);
    }
    for (property, holds) in func.properties.iter() {
        if header.get(property.into()).flag() != Some(holds) {
            *header.entry(property.into()) = Yaml::plain(holds);
        }
    }
    let read = function_info(header.get(INFO));
    if let Some(waves) = func.info.occupancy.filter(|&waves| read.occupancy != Some(waves)) {
        *header.entry(INFO).entry("occupancy") = Yaml::plain(waves);
    }
    if read.wwm_reserved != func.info.wwm_reserved {
        let names = func.info.wwm_reserved.iter().map(|reg| Yaml::quoted(format!("${reg}")));
        *header.entry(INFO).entry("wwmReservedRegs") = Yaml::Sequence(names.collect());
    }
    Ok(header)
}
