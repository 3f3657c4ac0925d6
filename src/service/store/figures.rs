//! A report's figures as rows of `page_kernels`, which the view `kernels` gives by result.

use std::borrow::Cow;
use std::io;

use model::figures::{DYNAMIC_LDS, Figure, LDS, STATIC_LDS, STORED, STUB, WAVES};
use model::{FunctionReport, Levels, Margin, Range, template_of};
use serde::{Serialize, Serializer};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, Row as _};
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use super::copy::{self, Rows};
use super::{Result, names};

/// A row of the view `kernels`.
#[derive(Clone, Debug, FromRow)]
pub struct KernelRow {
    pub result_id: i64,
    /// Among the report's functions.
    #[sqlx(try_from = "i32")]
    pub position: usize,
    /// The index of its slot, in a list of one commit's kernels.
    #[sqlx(try_from = "i64")]
    pub slot: usize,
    pub name: String,
    pub display_name: String,
    pub basis: String,
    pub lower_bound: bool,
    pub limited_by: Vec<String>,
    vgpr_headroom: Option<i64>,
    sgpr_headroom: Option<i64>,
    lds_headroom: Option<i64>,
    /// Null until an upgrade has converted the row.
    spills: Option<bool>,
    at_cliff: Option<bool>,
    pub forecast: Option<Json<Range>>,
    #[sqlx(flatten)]
    pub figures: Figures,
}

impl KernelRow {
    pub fn is_stub(&self) -> bool {
        self.figures.get(&STUB) == Some(1)
    }

    pub fn spills(&self) -> bool {
        self.spills == Some(true)
    }

    pub fn is_at_cliff(&self) -> bool {
        self.at_cliff == Some(true)
    }

    pub fn margin(&self) -> Option<Margin> {
        let [total_vgprs, sgprs, lds_bytes] =
            [self.vgpr_headroom, self.sgpr_headroom, self.lds_headroom]
                .map(|amount| amount.map(|amount| amount as u32));
        let waves = self.figures.get(&WAVES).filter(|_| !self.is_stub())?;
        let headroom = Levels { waves: None, total_vgprs, sgprs, lds_bytes };
        Margin::narrowest(waves as u32, headroom, self.spills())
    }
}

/// A function's value for each of [`STORED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Figures([Option<i64>; STORED.len()]);

impl Figures {
    fn of(function: &FunctionReport) -> Self {
        Self(std::array::from_fn(|column| (STORED[column].of)(function).map(i64::from)))
    }

    /// None where it is not known, or not stored.
    pub fn get(&self, figure: &Figure) -> Option<i64> {
        if *figure == LDS {
            return Some(self.get(&STATIC_LDS)? + self.get(&DYNAMIC_LDS).unwrap_or(0));
        }
        self.0[STORED.iter().position(|stored| stored == figure)?]
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static Figure, Option<i64>)> + use<> {
        STORED.iter().zip(self.0)
    }
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(figure, value)| (figure.name, value)))
    }
}

impl FromRow<'_, PgRow> for Figures {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let mut values = [None; STORED.len()];
        for (value, figure) in values.iter_mut().zip(STORED) {
            *value = row.try_get(figure.name)?;
        }
        Ok(Self(values))
    }
}

impl PartialSchema for Figures {
    fn schema() -> RefOr<Schema> {
        let value = ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::Integer, Type::Null]))
            .format(Some(SchemaFormat::KnownFormat(KnownFormat::Int64)))
            .build();
        let object = ObjectBuilder::new().description(Some("What is not known is null."));
        STORED
            .iter()
            .fold(object, |object, figure| object.property(figure.name, value.clone()))
            .into()
    }
}

impl ToSchema for Figures {
    fn name() -> Cow<'static, str> {
        "Figures".into()
    }
}

/// The page's id, then what [`rows`] gives before the figures.
const COLUMNS: [&str; 17] = [
    "page_id",
    "place_in_page",
    "name",
    "display_name",
    "name_hash",
    "display_hash",
    "kind",
    "basis",
    "lower_bound",
    "limited_by",
    "vgpr_headroom",
    "sgpr_headroom",
    "lds_headroom",
    "spills",
    "at_cliff",
    "forecast",
    "template",
];

/// Stored, so it can never change.
pub(super) fn name_hash(name: &str) -> i64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()).cast_signed()
}

pub(super) fn rows(functions: &[FunctionReport]) -> io::Result<Rows> {
    let mut rows = Rows::default();
    for (place_in_page, function) in (0i32..).zip(functions) {
        let occupancy = function.occupancy.as_ref();
        let headroom = occupancy.and_then(|occupancy| occupancy.headroom).unwrap_or_default();
        rows.field(place_in_page)?;
        rows.field(names::storable(&function.name))?;
        rows.field(names::storable(&function.display_name))?;
        rows.field(name_hash(&function.name))?;
        rows.field(name_hash(&function.display_name))?;
        rows.field(function.kind.name())?;
        rows.field(function.basis.name())?;
        rows.field(function.lower_bound)?;
        rows.field(occupancy.map_or(&[][..], |occupancy| &occupancy.limited_by))?;
        rows.field(headroom.total_vgprs.map(i64::from))?;
        rows.field(headroom.sgprs.map(i64::from))?;
        rows.field(headroom.lds_bytes.map(i64::from))?;
        rows.field(function.spills())?;
        rows.field(function.is_at_cliff())?;
        rows.field(function.range.map(Json))?;
        rows.field(names::storable(&template_of(&function.display_name)))?;
        for value in Figures::of(function).0 {
            rows.field(value)?;
        }
        rows.end_row();
    }
    Ok(rows)
}

/// `pages` is their ids and their rows.
pub(super) async fn insert(connection: &mut PgConnection, pages: &[(i64, &Rows)]) -> Result<()> {
    let columns = Vec::from_iter(COLUMNS.into_iter().chain(STORED.iter().map(|it| it.name)));
    copy::insert(connection, "page_kernels", &columns, pages).await
}
