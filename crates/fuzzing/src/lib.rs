//! What the fuzz targets run, and a quick seeded version of the same. Any error will do, but a panic is a fault.

use std::io::Read;
use std::time::Duration;

use analyzer::explain::{self, Page, Question, Subject};
use formats::code::decode::Decoder;
use formats::code::{ListingBuilder, Memo, Walker};
use formats::container::{self, Container, Contents, Member};
use model::{Allowance, Deadline, Limits, Options, Result, Rules};
use target::isa::Dialect;
use target::{Os, Target};

fn limits() -> Limits {
    Limits {
        deadline: Deadline::after(Duration::from_secs(60)),
        unpacked_bytes: 16 << 20,
        ..Limits::default()
    }
}

/// Reads a file of any kind, and if it is MIR, prints it and reads that.
pub fn readers(bytes: &[u8]) {
    let options = Options { passes: Some("none".into()), ..Options::default() };
    let _ = analyzer::analyze(&[bytes], &options, &limits());
    let options = Options { target: Some("gfx942".into()), ..options };
    if let Ok(printed) = analyzer::optimize(bytes, &options, &limits()) {
        let _ = analyzer::optimize(printed.as_bytes(), &options, &limits());
    }
}

/// Decodes, prints and follows machine code, for the processor that its first byte chooses.
pub fn decoder(bytes: &[u8]) {
    let Some((&choice, code)) = bytes.split_first() else { return };
    let dialects = Vec::from_iter(Dialect::examples());
    let (processor, wave_size) = dialects[usize::from(choice) % dialects.len()];
    let Some(dialect) = Dialect::named(processor, wave_size) else { return };
    let (mut decoder, mut builder) =
        (Decoder::new(dialect, code, 0), ListingBuilder::new(true, true));
    let [mut plain, mut quick] = [(); 2].map(|()| Walker::default());
    while decoder.advance() {
        plain.step(&decoder.statement);
        builder.add(&decoder.statement, Some(decoder.address), Default::default(), |out| {
            decoder.write_text(out)
        });
    }
    Memo::new(code.len()).walk(dialect, code, 0, &mut quick);
    assert_eq!(quick.finish(), plain.finish(), "the short cut differs on {processor}");
    let Some(code) = builder.finish("") else { return };
    let func = code.function();
    let _ = analysis::PressureCurve::new(&func, &analysis::Cfg::new(&func), limits().deadline);
    if let Ok(target) = Target::from_id(processor, Os::Hsa, Rules::default()) {
        analysis::shape(code.outline(), target);
    }
}

/// Opens archives as a search of a build does, and explains any kernel in them.
pub fn containers(bytes: &[u8]) {
    open(bytes, 0);
    let _ = formats::signatures(bytes, formats::kind(bytes), Some("gfx942"));
    let _ = formats::host_data(bytes);
}

/// Reads a kernel trace of any format.
pub fn traces(bytes: &[u8]) {
    if let Ok(profile) = formats::read_profile(bytes, 0) {
        assert!(profile.launches.is_sorted_by(|a, b| a.nanoseconds >= b.nanoseconds));
    }
}

/// Lists a cache's members. xz would turn most changes away before our code saw them, so what follows an `.aks2`'s
/// header is also packed first.
pub fn caches(bytes: &[u8]) {
    let allowance = Allowance::for_file(0);
    let _ = match Container::of(bytes) {
        Some(Container::Sqlite) => {
            container::database_members(bytes, &[], &allowance, &mut |_| Ok(()))
        }
        Some(Container::Aks2) => {
            container::aks2_members(bytes, &limits(), &allowance, &mut |_| Ok(()))
        }
        _ => Ok(()),
    };
    if let Some((header, body)) = bytes.split_at_checked(16).filter(|_| bytes.starts_with(b"AKS2"))
    {
        let mut file = header.to_vec();
        liblzma::read::XzEncoder::new(body, 0).read_to_end(&mut file).expect("it packs in memory");
        let _ = container::aks2_members(&file, &limits(), &allowance, &mut |_| Ok(()));
    }
}

fn open(bytes: &[u8], depth: usize) {
    const MOST_BYTES: u64 = 1 << 20;
    let read = |reader: &mut dyn Read| {
        let mut contents = Vec::new();
        reader.take(MOST_BYTES).read_to_end(&mut contents).map_err(container::damaged)?;
        open(&contents, depth + 1);
        Ok(())
    };
    let mut visit = |member: Member<'_>| match member.contents {
        Contents::Bytes(bytes) => read(&mut &*bytes),
        Contents::Zipped(zipped) => zipped.open(|reader| read(reader?)),
        _ => Ok(()),
    };
    let allowance = &Allowance::for_file(0);
    let _ = match Container::of(bytes).filter(|_| depth < 3) {
        Some(Container::Zip) => container::zip_members(bytes, &mut visit).map(drop),
        Some(Container::Archive) => container::archive_members(bytes, &mut visit),
        Some(Container::Aks2) => container::aks2_members(bytes, &limits(), allowance, &mut visit),
        Some(Container::Sqlite) => container::database_members(bytes, &[], allowance, &mut visit),
        Some(Container::Tar) => {
            container::tar_members(&mut &*bytes, &mut |_, reader| reader.map_or(Ok(()), read))
        }
        Some(Container::Compressed(how)) => {
            how.decoder(bytes).map_err(container::damaged).and_then(|mut reader| read(&mut reader))
        }
        None => explain_first(bytes),
    };
}

fn explain_first(bytes: &[u8]) -> Result<()> {
    let options = Options { passes: Some("none".into()), ..Options::default() };
    let report = analyzer::analyze(&[bytes], &options, &limits())?;
    let subject = Subject { files: &[bytes.to_vec()], options: &options, report: &report };
    explain::explain(subject, None, &Question::default(), Page::default(), &limits())?;
    analyzer::disassemble(&[bytes], &options, None, &limits(), &mut |_| Ok(())).map(drop)
}

pub fn pipeline(bytes: &[u8]) {
    const TARGETS: [&str; 4] = ["gfx803", "gfx908", "gfx942", "gfx1100"];
    const ON_REQUEST: &str = "early-ifcvt,branch-folder,min-pressure-scheduler,postrapseudos";
    for passes in ["default", ON_REQUEST] {
        let target = TARGETS[bytes.len() % TARGETS.len()];
        let options = Options {
            target: Some(target.into()),
            passes: Some(passes.into()),
            ..Options::default()
        };
        let _ = analyzer::optimize(bytes, &options, &limits());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn damaged_code_objects_never_panic() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut bytes = include_bytes!("../../../tests/binaries/gfx942.o").to_vec();
            for _ in 0..rng.usize(1..8) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.u8(..);
            }
            super::containers(&bytes);
        }
    }
}
