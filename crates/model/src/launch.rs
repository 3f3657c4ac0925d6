//! How a host launches kernels, where their files do not say.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::FunctionReport;

/// What is known of a kernel's launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub workgroup_size: Option<u32>,
    pub dynamic_lds: Option<u32>,
}

impl Launch {
    /// With `other`'s facts where this has none.
    pub fn or(self, other: Self) -> Self {
        Self {
            workgroup_size: self.workgroup_size.or(other.workgroup_size),
            dynamic_lds: self.dynamic_lds.or(other.dynamic_lds),
        }
    }

    /// What is wrong with it, if anything.
    pub fn fault(self) -> Option<&'static str> {
        match self {
            Self { workgroup_size: None, dynamic_lds: None } => {
                Some("a launch needs a workgroup size or an amount of dynamic LDS")
            }
            Self { workgroup_size: Some(0 | 1025..), .. } => {
                Some("a workgroup has 1 to 1024 work-items")
            }
            _ => None,
        }
    }
}

/// Launches by kernel pattern. As text, `gemm*=256:16384;reduce=64;scan=:1024`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Launches(Vec<(String, Launch)>);

impl Launches {
    /// Each is tried on every kernel.
    const MOST: usize = 1000;

    pub fn push(&mut self, pattern: &str, launch: Launch) -> Result<(), String> {
        let fault = if pattern.is_empty() || pattern.contains(';') {
            Some("a kernel pattern cannot be empty or hold a ';'")
        } else if self.0.len() == Self::MOST {
            Some("there may be 1000 launches at most")
        } else {
            launch.fault()
        };
        fault.map_or(Ok(()), |fault| Err(format!("'{pattern:.80}': {fault}")))?;
        self.0.push((pattern.to_owned(), launch));
        Ok(())
    }

    /// Finds a kernel's launch by its symbol or demangled name. Each fact is that of the first pattern to give it.
    pub fn finder(&self) -> impl Fn(&FunctionReport) -> Launch + use<> {
        let rules = Vec::from_iter(self.0.iter().map(|(text, rule)| (WildMatch::new(text), *rule)));
        move |kernel| {
            let fits = |pattern: &WildMatch| {
                pattern.matches(kernel.symbol()) || pattern.matches(&kernel.display_name)
            };
            let fitting = rules.iter().filter(|(pattern, _)| fits(pattern));
            fitting.fold(Launch::default(), |found, (_, launch)| found.or(*launch))
        }
    }
}

impl FromStr for Launches {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut launches = Self::default();
        for rule in text.split(';').map(str::trim).filter(|rule| !rule.is_empty()) {
            let malformed = || format!("'{rule:.80}' is not PATTERN=SIZE or PATTERN=SIZE:LDS");
            let (pattern, facts) = rule.rsplit_once('=').ok_or_else(malformed)?;
            let (size, lds) = facts.split_once(':').unwrap_or((facts, ""));
            let number = |text: &str| match text.trim() {
                "" => Ok(None),
                digits => digits.parse().map(Some).map_err(|_| malformed()),
            };
            let launch = Launch { workgroup_size: number(size)?, dynamic_lds: number(lds)? };
            launches.push(pattern.trim(), launch)?;
        }
        Ok(launches)
    }
}

impl fmt::Display for Launches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (pattern, launch)) in self.0.iter().enumerate() {
            write!(f, "{}{pattern}=", if index == 0 { "" } else { ";" })?;
            launch.workgroup_size.map_or(Ok(()), |size| write!(f, "{size}"))?;
            launch.dynamic_lds.map_or(Ok(()), |bytes| write!(f, ":{bytes}"))?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Launches {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Launches> for String {
    fn from(launches: Launches) -> Self {
        launches.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_read_back_as_they_are_written() {
        let launches: Launches = " ns::gemm<*> = 256:16384; operator==64;scan=:0;".parse().unwrap();
        assert_eq!(launches.to_string(), "ns::gemm<*>=256:16384;operator==64;scan=:0");
        assert_eq!(launches.to_string().parse(), Ok(launches));
    }

    #[test]
    fn a_launch_that_cannot_be_is_refused() {
        for (text, cause) in [
            ("gemm", "PATTERN=SIZE"),
            ("gemm=many", "PATTERN=SIZE"),
            ("gemm=", "needs a workgroup size"),
            ("gemm=2048", "1 to 1024"),
            ("=64", "cannot be empty"),
        ] {
            assert!(text.parse::<Launches>().unwrap_err().contains(cause), "{text}");
        }
    }
}
