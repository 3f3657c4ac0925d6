use std::io::Write;

use model::ErrorKind;

use super::*;

const ASSEMBLY: &str = include_str!("../../../tests/binaries/gfx942.s");
const OBJECT: &[u8] = include_bytes!("../../../tests/binaries/gfx942.o");
const STRIPPED: &[u8] = include_bytes!("../../../tests/binaries/gfx942.hsaco");
const RDNA_OBJECT: &[u8] = include_bytes!("../../../tests/binaries/gfx1100.o");
const COMPRESSED: &[u8] = include_bytes!("../../../tests/binaries/both.hipfb");
const HOST: &[u8] = include_bytes!("../../../tests/binaries/host.o");
const LAUNCH: &str = include_str!("../../../tests/binaries/launched.json");

fn read(bytes: &[u8]) -> Result<Vec<Binary>> {
    read_within(bytes, &Limits::default())
}

fn read_within(bytes: &[u8], limits: &Limits) -> Result<Vec<Binary>> {
    let file = BinaryFile { bytes, kind: kind(bytes), fallback: None };
    if !file.kind.is_binary() {
        return Err(Error::bad_input("no binary"));
    }
    file.targets(limits)?
        .iter()
        .map(|id| file.read(id, Some(&crate::Surveys::new(analysis::shape)), limits))
        .collect()
}

fn kernel(bytes: &[u8], name: &str) -> Kernel {
    read(bytes).unwrap().remove(0).kernels.into_iter().find(|kernel| kernel.name == name).unwrap()
}

fn plain_bundle() -> Vec<u8> {
    zstd::decode_all(&COMPRESSED[32..]).unwrap()
}

#[test]
fn assembly_and_code_objects_give_the_same_figures() {
    for file in [ASSEMBLY.as_bytes(), OBJECT, STRIPPED] {
        let binary = read(file).unwrap().remove(0);
        assert_eq!(binary.target_id, "gfx942");
        assert_eq!(binary.compiler.as_deref(), Some("clang version 22.1.0"));
        let figures: Vec<_> = binary
            .kernels
            .iter()
            .map(|k| {
                let waves = k.target.unwrap().waves_with_vgprs(k.reserved.vgprs);
                (&*k.name, k.vgprs, waves, k.lds_bytes, k.uses_dynamic_lds, k.uses_dynamic_stack)
            })
            .collect();
        let expected = [
            ("tiled", Some(70), 4, 8192, false, false),
            ("padded", Some(1), 2, 0, false, false),
            ("launched", Some(2), 8, 0, true, false),
            ("calling", Some(101), 4, 0, false, true),
        ];
        assert_eq!(figures, expected);
        let (tiled, listed) = (&binary.kernels[0], kernel(ASSEMBLY.as_bytes(), "tiled"));
        assert_eq!((tiled.required_workgroup_size, tiled.vgpr_spills), (Some(128), Some(0)));
        assert_eq!((tiled.sgprs, tiled.instructions), (listed.sgprs, listed.instructions));
    }
}

#[test]
fn the_descriptor_gives_wave_size_and_cu_mode() {
    let tiled = kernel(RDNA_OBJECT, "tiled");
    assert_eq!(
        (tiled.target.unwrap().name(), tiled.wave_size, tiled.target.unwrap().cu_mode),
        ("gfx1100", 64, true)
    );
    assert_eq!((tiled.total_vgprs, tiled.reserved.vgprs), (70, 85));
}

#[test]
fn version_3_has_its_own_spelling_of_features() {
    let mut object = OBJECT.to_vec();
    (object[8], object[49]) = (1, 0b11);
    let assembly = ASSEMBLY.replace("--gfx942\"", "--gfx942+xnack+sram-ecc\"");
    for file in [&object, assembly.as_bytes()] {
        assert_eq!(read(file).unwrap()[0].target_id, "gfx942:xnack+");
    }
    object[8] = 0;
    assert!(read(&object).unwrap_err().message.contains("version 2"));
}

#[test]
fn every_form_of_bundle_gives_a_binary_for_each_target() {
    let plain = plain_bundle();
    let header = [&b"CCOB\x01\0\0\0"[..], &(plain.len() as u32).to_le_bytes(), &[0; 8]].concat();
    let mut zlib = flate2::write::ZlibEncoder::new(header, flate2::Compression::fast());
    zlib.write_all(&plain).unwrap();
    let expected = [read(OBJECT).unwrap(), read(RDNA_OBJECT).unwrap()].concat();
    for file in [&plain, COMPRESSED, &zlib.finish().unwrap()] {
        assert_eq!(kind(file), FileKind::OffloadBundle);
        assert_eq!(read(file).unwrap(), expected);
    }
    // The host file has the bundle twice.
    let mut twice = expected.clone();
    twice.iter_mut().flat_map(|binary| &mut binary.kernels).for_each(|kernel| kernel.copies = 2);
    assert_eq!((kind(HOST), read(HOST).unwrap()), (FileKind::OffloadBundle, twice));

    let part = |cpu| {
        let text = ASSEMBLY.replace("gfx942", cpu);
        format!("\n# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--{cpu}\n{text}")
    };
    let binaries = read((part("gfx90a") + &part("gfx950")).as_bytes()).unwrap();
    assert_eq!(binaries.iter().map(|b| &*b.target_id).collect::<Vec<_>>(), ["gfx90a", "gfx950"]);
}

#[test]
fn a_bundle_that_unpacks_past_the_limit_is_refused() {
    let limits = Limits { unpacked_bytes: 1000, ..Limits::default() };
    assert_eq!(read_within(COMPRESSED, &limits).unwrap_err().kind, ErrorKind::TooLarge);
}

#[test]
fn no_flipped_bit_in_a_compressed_bundle_changes_a_figure() {
    let whole = read(COMPRESSED).unwrap();
    for at in (32..COMPRESSED.len()).step_by(7) {
        let mut bytes = COMPRESSED.to_vec();
        bytes[at] ^= 1 << (at % 8);
        assert!(read(&bytes).ok().is_none_or(|binaries| binaries == whole), "byte {at}");
    }
}

#[test]
fn a_fingerprint_follows_the_code_and_not_the_name() {
    let print = |text: &str, name| kernel(text.as_bytes(), name).fingerprint.unwrap();
    assert_eq!(print(ASSEMBLY, "tiled"), print(&ASSEMBLY.replace("tiled", "other"), "other"));
    assert_ne!(
        print(ASSEMBLY, "tiled"),
        print(&ASSEMBLY.replace("ds_write_b32", "ds_write_b16"), "tiled")
    );
    assert_eq!(kernel(OBJECT, "tiled").fingerprint, kernel(STRIPPED, "tiled").fingerprint);
}

#[test]
fn hand_written_assembly_needs_no_metadata() {
    let text = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1030\"\nROWS = 8\n.type k,@function\n\
                k: s_endpgm // done\n.amdhsa_kernel k\n  .amdhsa_next_free_vgpr ROWS * 4 + 1\n  \
                .amdhsa_next_free_sgpr 10\n.end_amdhsa_kernel\n";
    let found = kernel(text.as_bytes(), "k");
    assert_eq!((found.total_vgprs, found.sgprs, found.vgpr_spills), (33, 12, Some(0)));
    assert_eq!((found.target.unwrap().cu_mode, found.instructions), (false, Some(1)));

    let error = read(text.replace("ROWS *", "COLUMNS *").as_bytes()).unwrap_err();
    assert!(error.message.contains("cannot work out .amdhsa_next_free_vgpr"), "{error}");
    assert_eq!(error.location.unwrap().line, 6);
}

#[test]
fn text_saved_on_windows_reads_the_same() {
    let saved = |text: &str| -> Vec<u8> {
        let text = format!("\u{feff}{}", text.replace('\n', " \r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(read(&saved(ASSEMBLY)).unwrap(), read(ASSEMBLY.as_bytes()).unwrap());
    let launch = Launch::read(&saved(LAUNCH)).unwrap();
    assert_eq!((launch.workgroup_size, launch.dynamic_lds_bytes), (256, 32768));
}

#[test]
fn other_platforms_are_named() {
    let pal = ASSEMBLY.replace("amd-amdhsa", "amd-amdpal");
    assert!(read(pal.as_bytes()).unwrap_err().message.contains("PAL"));
    let cuda = LAUNCH.replace("\"hip\"", "\"cuda\"").replace("\"gfx942\"", "90");
    assert!(Launch::read(cuda.as_bytes()).unwrap_err().message.contains("'cuda'"));
}

#[test]
fn a_file_cut_short_never_passes_for_a_smaller_module() {
    for file in [ASSEMBLY.trim_end().as_bytes(), OBJECT, STRIPPED, COMPRESSED, &plain_bundle()] {
        for length in (0..file.len()).step_by(97) {
            assert!(read(&file[..length]).is_err(), "{length} of {}", file.len());
        }
    }
}

#[test]
fn damage_never_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    let plain = plain_bundle();
    let mut refused = 0;
    for file in [ASSEMBLY.as_bytes(), OBJECT, STRIPPED, COMPRESSED, HOST, &plain, LAUNCH.as_bytes()]
    {
        for _ in 0..200 {
            let mut bytes = file.to_vec();
            for _ in 0..random.usize(1..12) {
                let (at, from) = (random.usize(..bytes.len() - 8), random.usize(..bytes.len() - 8));
                match random.u8(..4) {
                    0 => bytes[at] = random.u8(..),
                    1 => bytes[at] ^= 1 << random.u8(..8),
                    2 => bytes[at..at + 8].fill(*random.choice(&[0xff, 0, b'9']).unwrap()),
                    _ => bytes.copy_within(from..from + 8, at),
                }
            }
            refused += usize::from(read(&bytes).is_err() && Launch::read(&bytes).is_err());
        }
    }
    assert!(
        (100..1350).contains(&refused),
        "the damage should be mixed, but {refused} were refused"
    );
}

#[test]
fn compressed_bundles_of_every_version_can_follow_one_another() {
    let plain = plain_bundle();
    let version_1 = |method: u8, packed: &[u8]| {
        [&b"CCOB\x01\0"[..], &[method, 0], &(plain.len() as u32).to_le_bytes(), &[0; 8], packed]
            .concat()
    };
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&plain).unwrap();
    let parts = [
        version_1(0, &zlib.finish().unwrap()),
        version_1(1, &COMPRESSED[32..]),
        vec![0; 9],
        COMPRESSED.to_vec(),
    ];
    assert_eq!(kernel(&parts.concat(), "tiled").copies, 3);
}

#[test]
fn code_objects_are_found_in_a_file_of_no_known_layout() {
    let library = [&b"MZ\0\0"[..], &[0; 99], STRIPPED, b"data", RDNA_OBJECT].concat();
    assert_eq!(
        read(&library).unwrap(),
        [read(STRIPPED).unwrap(), read(RDNA_OBJECT).unwrap()].concat()
    );
}

#[test]
fn a_host_binary_gives_the_code_objects_outside_its_fat_binary_too() {
    let library = [HOST, STRIPPED].concat();
    let copies: u32 = read(&library).unwrap()[0].kernels.iter().map(|kernel| kernel.copies).sum();
    assert_eq!(copies, 3 * 4);
    let headless = [HOST, &STRIPPED[1..]].concat();
    assert!(read(&headless).unwrap()[0].unread[0].contains("part of a code object"));
}

#[test]
fn bitcode_shows_its_kernels_and_survives_damage() {
    let whole = include_bytes!("../../../tests/binaries/kernels.bc");
    let found = bitcode::Bitcode::read(whole).unwrap();
    assert_eq!(found.triple, "amdgcn-amd-amdhsa");
    assert_eq!(found.processor.as_deref(), Some("gfx942"));
    assert_eq!(found.kernels, ["tiled", "padded", "launched", "calling"]);
    for length in (64..whole.len() - 8).step_by(13) {
        assert!(bitcode::Bitcode::read(&whole[..length]).is_err(), "{length}");
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let mut bytes = whole.to_vec();
        bytes[random.usize(..whole.len())] = random.u8(..);
        assert!(bitcode::Bitcode::read(&bytes).ok().is_none_or(|it| it.kernels.len() <= 5));
    }
}

#[test]
fn what_a_bundle_has_besides_code_objects_is_named() {
    let entry = |target: &str, bytes: &[u8]| [&bundle_header(target, bytes.len()), bytes].concat();
    let mut future = RDNA_OBJECT.to_vec();
    future[48] = 0xfe;
    let bundle =
        [entry("gfx942", OBJECT), entry("gfx1901", &future), entry("gfx90a", b"BC\xc0\xde....")]
            .concat();
    let binaries = read(&bundle).unwrap();
    assert_eq!((&*binaries[1].target_id, binaries[1].kernels[0].total_vgprs), ("gfx1901", 70));
    assert!(binaries[0].unread[0].contains("bitcode"), "{:?}", binaries[0].unread);
}

#[test]
fn the_descriptor_outranks_metadata_that_was_written_by_hand() {
    let text = "/* Sums two tiles.\n   .amdhsa_kernel is below. */\n.amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n\
                .amdhsa_kernel k\n.amdhsa_next_free_vgpr 256\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 96\n\
                .end_amdhsa_kernel\n.amdgpu_metadata\namdhsa.kernels:\n  - .symbol: k.kd // the only one\n    \
                .args:\n    .vgpr_count: 96 ; no AGPRs\n    .vgpr_spill_count: 0\n.end_amdgpu_metadata\n";
    let found = kernel(text.as_bytes(), "k");
    assert_eq!((found.total_vgprs, found.vgprs, found.agprs), (256, Some(96), Some(160)));
    assert_eq!(found.findings[0].code, model::FindingCode::MetadataDisagrees);

    let conditional = text.replace("\n.amdhsa_kernel", "\n.if WIDE\n.amdhsa_kernel");
    assert!(read(conditional.as_bytes()).unwrap_err().message.contains("post its code object"));
}

fn remarks(position: &str, name: &str, vgprs: u32, agprs: Option<u32>) -> Vec<String> {
    let lines =
        [format!("Function Name: {name}"), "TotalSGPRs: 20".into(), format!("VGPRs: {vgprs}")]
            .into_iter();
    let rest = [
        "ScratchSize [bytes/lane]: 0",
        "Occupancy [waves/SIMD]: 4",
        "SGPRs Spill: 0",
        "VGPRs Spill: 0",
        "LDS Size [bytes/block]: 64",
    ];
    let lines =
        lines.chain(agprs.map(|count| format!("AGPRs: {count}"))).chain(rest.map(String::from));
    let stamped = |line| {
        format!(
            "2026-03-01T10:00:00.1Z \x1b[1m{position}: \x1b[0;1;34mremark: \x1b[0m    {line} [-Rpass-analysis=kernel-resource-usage]\n"
        )
    };
    lines.map(stamped).collect()
}

#[test]
fn a_log_is_read_through_colours_timestamps_and_interleaved_jobs() {
    let commands = "clang++ --offload-arch=gfx942 --offload-arch=gfx1100 -c src/a.hip\nclang++ --offload-arch=gfx90a -c b.hip\n";
    let first =
        [remarks("src/a.hip:3:1", "a", 30, None), remarks("src/a.hip:3:1", "a", 40, Some(8))]
            .concat();
    let mut second = remarks("b.hip:9:1", "b", 50, Some(0)).into_iter();
    let mixed: String =
        first.iter().flat_map(|line| [line.clone(), second.next().unwrap_or_default()]).collect();
    let log = commands.to_owned() + &mixed;
    let found = Vec::from_iter(
        read(log.as_bytes())
            .unwrap()
            .into_iter()
            .map(|it| (it.target_id, it.kernels[0].total_vgprs, it.unread.len())),
    );
    assert_eq!(
        found,
        [("gfx1100".into(), 30, 0), ("gfx90a".into(), 50, 0), ("gfx942".into(), 48, 0)]
    );

    let cut = &log[..log.rfind("LDS Size").unwrap()];
    assert!(read(cut.as_bytes()).unwrap()[0].unread[0].contains("cut short"));
    for ending in ["", "\n"] {
        let cut = format!("{}{ending}", &log[..log.rfind(": 64").unwrap() + 3]);
        assert!(read(cut.as_bytes()).unwrap()[0].unread[0].contains("cut short"));
    }
    assert!(read(mixed.as_bytes()).unwrap_err().message.contains("--target"));
}

#[test]
fn other_files_are_called_what_they_are() {
    for (file, what) in [
        (&b"\x89PNG\r\n\x1a\n\0\0"[..], "a picture"),
        (b"#include <hip/hip_runtime.h>\n", "source code"),
        (b".version 8.0\n.target sm_90\n", "PTX"),
        (b"# Machine code for function k: NoPHIs\nbb.0:\n", "-stop-after"),
        (b"KPAK\x01\0\0\0", "kpack"),
    ] {
        assert!(describe(file).unwrap().contains(what), "{what}");
    }
}
