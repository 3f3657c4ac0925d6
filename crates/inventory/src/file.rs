//! A file that holds code, or tells how some is launched.

use std::path::{Path, PathBuf};

use formats::{FileKind, Signature};
use model::{Options, Result};
use target::TargetId;

use super::extent::Extent;
use super::place::Place;
use super::{Fate, Record, fault, names};

/// How far code is along the way to running. A later stage can stand for an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Bitcode,
    LlvmIr,
    Mir,
    Log,
    /// Code objects in the constants of a host's IR.
    HostIr,
    Assembly,
    Bundle,
    HostObject,
    Library,
    /// A code object by itself comes last, as it is what a module's MIR or launch file goes with.
    Object,
    LinkedObject,
}

/// One for each target, where the file has code for several.
#[derive(Clone)]
pub struct File {
    pub(crate) place: Place,
    pub(crate) kind: FileKind,
    /// None for a launch file.
    pub(crate) stage: Option<Stage>,
    pub(crate) contents: Extent,
    /// A binary's code objects for this target.
    pub(crate) objects: Vec<Extent>,
    /// The processor that the file itself says it is for.
    pub(crate) target: Option<String>,
    pub(crate) has_other_targets: bool,
    /// The module's name. At first it is made from the path.
    pub(crate) name: String,
    pub(crate) variant: Option<String>,
    pub(crate) options: Options,
    pub(crate) in_manifest: bool,
    /// The real paths of the files whose text is part of `contents`.
    pub(crate) included: Vec<PathBuf>,
    /// It is assembly that is neither named as a source nor readable by itself, such as a library of macros.
    pub(crate) is_fragment: bool,
    /// It is bitcode from a host object, which linking may still change.
    pub is_relocatable: bool,
}

impl File {
    pub(crate) fn new(
        place: &Place,
        kind: FileKind,
        stage: Option<Stage>,
        contents: Extent,
    ) -> Self {
        Self {
            place: place.clone(),
            kind,
            stage,
            contents,
            objects: Vec::new(),
            target: None,
            has_other_targets: false,
            name: names::module(&place.stable),
            variant: None,
            options: Options::default(),
            in_manifest: false,
            included: Vec::new(),
            is_fragment: false,
            is_relocatable: false,
        }
    }

    pub fn path(&self) -> &Path {
        &self.place.path
    }

    pub(crate) fn record(&self, fate: Fate) -> Record {
        let target = self.target.clone().filter(|_| self.has_other_targets);
        Record { target, ..self.place.record(fate) }
    }

    pub(crate) fn has_code(&self) -> bool {
        self.stage.is_some()
    }

    /// IR that is the whole of its file.
    pub(crate) fn is_ir(&self) -> bool {
        matches!(self.stage, Some(Stage::Bitcode | Stage::LlvmIr)) && !self.is_relocatable
    }

    /// The bytes of its device code.
    pub(crate) fn size(&self) -> usize {
        match self.kind {
            FileKind::OffloadBundle => self.objects.iter().map(Extent::size).sum(),
            _ => self.contents.size(),
        }
    }

    /// Of a bundle or a host binary, only the code objects for its target, as a bundle of their own.
    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        if self.kind != FileKind::OffloadBundle {
            return self.contents.read().map_err(|error| fault(self.path(), error));
        }
        let target = self.target.as_deref().unwrap_or_default();
        let header = |object: &Extent| formats::bundle_header(target, object.size());
        let headers: usize = self.objects.iter().map(|object| header(object).len()).sum();
        let mut bundle = Vec::with_capacity(headers + self.size());
        for object in &self.objects {
            bundle.extend(header(object));
            object.append_to(&mut bundle).map_err(|error| fault(self.path(), error))?;
        }
        Ok(bundle)
    }

    /// Its kernels. None if it cannot be read, so that it proves nothing and nothing stands for it.
    pub(crate) fn signatures(&self) -> Option<Vec<Signature>> {
        let target = self.target.as_deref().or(self.options.target.as_deref());
        let whole = std::slice::from_ref(&self.contents);
        let mut signatures = Vec::new();
        for extent in if self.objects.is_empty() { whole } else { &self.objects } {
            signatures.extend(formats::signatures(&extent.read().ok()?, self.kind, target).ok()?);
        }
        if self.has_other_targets {
            signatures.retain(|it| it.target.is_none() || it.target == self.target);
        }
        // IR is compiled for the target that is asked for, whatever its own.
        if self.is_ir() && self.options.target.is_some() {
            for signature in &mut signatures {
                signature.target = target.map(|id| TargetId::new(id).processor_name().to_owned());
            }
        }
        Some(signatures)
    }
}
