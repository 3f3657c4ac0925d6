//! Finds a function's target among the places that can name one.

use model::{Error, ErrorKind, Result, Rules};

use super::{Generation, Os, Processor, Target, TargetId};

/// What the request and the file say of the target, in order of precedence.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetSources<'a> {
    /// A processor, alias or target id.
    pub requested: Option<&'a str>,
    pub requested_features: Option<&'a str>,
    /// The function's `target-cpu`, or a binary's target id.
    pub cpu: Option<&'a str>,
    /// The function's `target-features`.
    pub features: Option<&'a str>,
    pub triple: Option<&'a str>,
    /// The file's leading comment lines, searched for llc's `-mcpu`, `-mattr` and `-mtriple`.
    pub comments: &'a str,
    pub rules: Rules,
}

/// The features that bear on our figures. LLVM has hundreds more, which are let through.
pub(super) const FEATURES: [&str; 7] = [
    "wavefrontsize32",
    "wavefrontsize64",
    "cumode",
    "xnack",
    "sramecc",
    "trap-handler",
    "real-true16",
];

impl<'a> TargetSources<'a> {
    pub fn resolve(&self) -> Result<Target> {
        let command = Command::find(self.comments);
        let triple = stated(self.triple).or(command.triple).map(Triple::parse).transpose()?;
        // With no triple at all, assume the ABI of HIP, OpenCL and Triton.
        let os = triple.map_or(Os::Hsa, |triple| triple.os);
        let from_id = |id| Target::from_id(id, os, self.rules);
        let requested = stated(self.requested);

        let mut target = if let Some(id) = requested {
            from_id(id).map_err(|error| Error { kind: ErrorKind::BadOption, ..error })?
        } else if let Some(id) = stated(self.cpu) {
            from_id(id)?
        } else if let Some(version) = triple.and_then(|triple| triple.version) {
            let processor = Processor::with_version(version).ok_or_else(|| {
                Error::unsupported(format!(
                    "the triple's 'amdgpu{version:.40}' is no known processor"
                ))
            })?;
            Target::new(processor, os, self.rules)
        } else if let Some(id) = command.cpu {
            from_id(id)?
        } else {
            return Err(Error::bad_option(
                "the file names no processor: pass one with --target (target= over HTTP), \
                 such as gfx942",
            ));
        };

        let in_file = [self.comment_features(target), self.features];
        for (name, on) in in_file.into_iter().flatten().flat_map(features).flatten() {
            target.set_feature(name, on);
        }
        if let Some(id) = requested {
            target.set_id_features(id)?;
        }
        for feature in features(self.requested_features.unwrap_or_default()) {
            let (name, on) = feature.map_err(|feature| {
                Error::bad_option(format!(
                    "the feature '{feature:.80}' needs a + or - before it, as in +wavefrontsize64"
                ))
            })?;
            target.request_feature(name, on)?;
        }
        Ok(target)
    }

    /// The `-mattr` in the comments, unless its command line is for another processor.
    pub fn comment_features(&self, target: Target) -> Option<&'a str> {
        let command = Command::find(self.comments);
        let is_ours = |id| {
            Target::from_id(id, target.os, target.rules)
                .is_ok_and(|t| t.processor == target.processor)
        };
        command.features.filter(|_| command.cpu.is_none_or(is_ours))
    }
}

impl Target {
    /// From a processor or a target id such as `gfx90a:sramecc+:xnack-`.
    pub fn from_id(id: &str, os: Os, rules: Rules) -> Result<Self> {
        let mut target = Self::new(TargetId::new(id).processor()?, os, rules);
        target.set_id_features(id)?;
        Ok(target)
    }

    fn set_id_features(&mut self, id: &str) -> Result<()> {
        for setting in TargetId::new(id).settings() {
            match setting.feature {
                "xnack" => self.set_feature("xnack", setting.on),
                "sramecc" => {}
                _ => {
                    return Err(Error::bad_input(format!(
                        "the target id '{id:.80}' has '{setting:.40}' where xnack+, xnack-, \
                         sramecc+ or sramecc- was expected"
                    )));
                }
            }
        }
        Ok(())
    }

    /// A feature that the processor lacks is passed over, as in LLVM.
    pub fn set_feature(&mut self, name: &str, on: bool) {
        match name {
            "cumode" if self.processor.has_wgp_mode() => self.cu_mode = on,
            "xnack" if self.processor.supports_xnack() => self.xnack = on,
            "trap-handler" => self.trap_handler = on,
            "real-true16" if self.generation() >= Generation::Gfx11 => self.true16 = on,
            _ => {
                let size = wave_size_of(name, on);
                if let Some(size) = size.filter(|size| self.processor.wave_sizes().contains(size)) {
                    self.wave_size = size;
                }
            }
        }
    }

    /// A user's own feature is checked, since passing over it would give the wrong figures.
    fn request_feature(&mut self, name: &str, on: bool) -> Result<()> {
        if let Some(size) = wave_size_of(name, on) {
            return self.set_wave_size(size);
        }
        let resembles = |known: &&&str| {
            name.len() < 32 && strsim::levenshtein(known, &name.to_lowercase()) <= 2
        };
        if let Some(meant) = FEATURES.iter().find(resembles).filter(|_| !FEATURES.contains(&name)) {
            return Err(Error::bad_option(format!(
                "unknown feature '{name}': did you mean '{meant}'?"
            )));
        }
        self.set_feature(name, on);
        Ok(())
    }

    pub fn set_wave_size(&mut self, size: u32) -> Result<()> {
        let sizes = self.processor.wave_sizes();
        if !sizes.contains(&size) {
            let sizes: Vec<String> = sizes.iter().map(u32::to_string).collect();
            return Err(Error::bad_option(format!(
                "{} has a wave size of {}, not {size}",
                self.name(),
                sizes.join(" or ")
            )));
        }
        self.wave_size = size;
        Ok(())
    }
}

fn wave_size_of(feature: &str, on: bool) -> Option<u32> {
    match (feature, on) {
        ("wavefrontsize32", true) => Some(32),
        ("wavefrontsize64", true) => Some(64),
        _ => None,
    }
}

fn stated(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

/// Each feature of a list with whether it is on, or the item if it has no sign.
pub(super) fn features(list: &str) -> impl Iterator<Item = Result<(&str, bool), &str>> {
    list.split(',').filter(|item| !item.trim().is_empty()).map(|item| {
        let feature = item.trim();
        match (feature.strip_prefix('+'), feature.strip_prefix('-')) {
            (Some(name), _) => Ok((name, true)),
            (_, Some(name)) => Ok((name, false)),
            // In a URL's query, a + that was not escaped arrives as a space.
            _ if item.starts_with(' ') => Ok((feature, true)),
            _ => Err(feature),
        }
    })
}

#[derive(Clone, Copy)]
struct Triple<'a> {
    /// What follows `amdgpu`, where the triple names the processor.
    version: Option<&'a str>,
    os: Os,
}

impl<'a> Triple<'a> {
    fn parse(triple: &'a str) -> Result<Self> {
        let mut parts = triple.split('-');
        let architecture = parts.next().unwrap_or(triple);
        let version = architecture.strip_prefix("amdgpu");
        if version.is_none() && architecture != "amdgcn" {
            return Err(Error::unsupported(format!(
                "the file is for {triple:.80}, not for an AMD GPU: compile with \
                 --target=amdgcn-amd-amdhsa, or with --cuda-device-only for HIP"
            )));
        }
        let os = parts.find_map(|part| match part {
            "amdhsa" => Some(Os::Hsa),
            "amdpal" => Some(Os::Pal),
            "mesa3d" => Some(Os::Mesa),
            _ => None,
        });
        Ok(Self { version: stated(version), os: os.unwrap_or(Os::None) })
    }
}

/// The options of an llc command line quoted in a comment.
#[derive(Default)]
struct Command<'a> {
    cpu: Option<&'a str>,
    features: Option<&'a str>,
    triple: Option<&'a str>,
}

impl<'a> Command<'a> {
    /// The first line that names a processor, else the first that names a triple.
    fn find(comments: &'a str) -> Self {
        let line_with = |name| comments.lines().find(|line| option(line, name).is_some());
        line_with("mcpu").or_else(|| line_with("mtriple")).map_or_else(Self::default, |line| Self {
            cpu: option(line, "mcpu"),
            features: option(line, "mattr"),
            triple: option(line, "mtriple"),
        })
    }
}

/// The value of `-name=value`, `--name=value` or `-name value`.
fn option<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let mut words = line.split_whitespace();
    let rest = words.find_map(|word| {
        let rest = word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
        (rest.is_empty() || rest.starts_with('=')).then_some(rest)
    })?;
    // It may be quoted, or end a sentence.
    let marks = ['\'', '"', '`', '.', ',', ';', ')'];
    stated(rest.strip_prefix('=').or_else(|| words.next()).map(|value| value.trim_matches(marks)))
}
