//! Types as the JSON of PySpark's `DataType.json()`.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::{DataType, Field, Schema, UserDefinedType, too_deep};
use crate::{Error, Result};

/// The spatial reference systems that Spark knows by name, and their ids.
const REFERENCE_SYSTEMS: [(&str, i32); 2] = [("OGC:CRS84", 4326), ("SRID:ANY", -1)];

impl DataType {
    /// The type as Spark's JSON.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Byte => "byte".into(),
            Self::Short => "short".into(),
            Self::Integer => "integer".into(),
            Self::Long => "long".into(),
            Self::Geometry(srid) => format!("geometry({})", system_name(*srid)).into(),
            Self::Geography(srid) => format!("geography({}, SPHERICAL)", system_name(*srid)).into(),
            Self::Array { element, contains_null } => json!({
                "type": "array",
                "elementType": element.to_json(),
                "containsNull": contains_null,
            }),
            Self::Map { key, value, value_contains_null } => json!({
                "type": "map",
                "keyType": key.to_json(),
                "valueType": value.to_json(),
                "valueContainsNull": value_contains_null,
            }),
            Self::Struct(fields) => fields.to_json(),
            Self::UserDefined(user) => {
                let mut object = json!({"type": "udt", "sqlType": user.sql_type.to_json()});
                let classes = [
                    ("class", &user.jvm_class),
                    ("pyClass", &user.python_class),
                    ("serializedClass", &user.serialized_python_class),
                ];
                for (key, class) in classes {
                    if let Some(class) = class {
                        object[key] = class.as_str().into();
                    }
                }
                object
            }
            other => other.simple_string().into(),
        }
    }

    /// Reads Spark's JSON.
    pub fn from_json(text: &str) -> Result<Self> {
        let json = serde_json::from_str(text).map_err(|cause| {
            if cause.to_string().starts_with("recursion limit") {
                too_deep()
            } else {
                malformed(cause)
            }
        })?;
        let parsed = read_type(&json)?;
        match &parsed {
            Self::Struct(columns) => columns.check_depth()?,
            other => other.check_depth()?,
        }
        Ok(parsed)
    }

    /// Reads JSON or DDL, since clients send a schema as either.
    pub fn from_json_or_ddl(text: &str) -> Result<Self> {
        if text.trim_start().starts_with(['{', '"']) { Self::from_json(text) } else { text.parse() }
    }
}

impl Schema {
    /// The schema as Spark's JSON.
    pub fn to_json(&self) -> Json {
        let field = |field: &Field| {
            json!({
                "name": field.name,
                "type": field.data_type.to_json(),
                "nullable": field.nullable,
                "metadata": field.metadata,
            })
        };
        json!({"type": "struct", "fields": self.iter().map(field).collect::<Vec<_>>()})
    }
}

fn system_name(srid: i32) -> String {
    match REFERENCE_SYSTEMS.iter().find(|(_, id)| *id == srid) {
        Some((name, _)) => (*name).into(),
        None if srid == 0 => "SRID:0".into(),
        None => format!("EPSG:{srid}"),
    }
}

/// The id of the system that `OGC:CRS84, SPHERICAL)` or the like starts with.
fn system_id(arguments: &str) -> Result<i32> {
    let name = arguments.split([',', ')']).next().unwrap_or_default().trim();
    let named = REFERENCE_SYSTEMS.iter().find(|(known, _)| *known == name);
    let numbered = || name.split_once(':')?.1.parse().ok();
    let id = named.map(|(_, id)| *id).or_else(numbered);
    id.ok_or_else(|| Error::unsupported(format_args!("the spatial reference system {name}")))
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    let message = format!("The JSON does not describe a data type: {cause}.");
    Error::analysis("INVALID_JSON_DATA_TYPE", message)
}

fn read_type(json: &Json) -> Result<DataType> {
    if let Some(name) = json.as_str() {
        return match name.split_once('(') {
            Some(("geometry", arguments)) => system_id(arguments).map(DataType::Geometry),
            Some(("geography", arguments)) => system_id(arguments).map(DataType::Geography),
            _ => name.parse(),
        };
    }
    let flag = |key: &str| json[key].as_bool().unwrap_or(true);
    let text = |key: &str| json[key].as_str().map(String::from);
    Ok(match (json["type"].as_str(), json["fields"].as_array()) {
        (Some("array"), _) => {
            DataType::array(read_type(&json["elementType"])?, flag("containsNull"))
        }
        (Some("map"), _) => DataType::map(
            read_type(&json["keyType"])?,
            read_type(&json["valueType"])?,
            flag("valueContainsNull"),
        ),
        (Some("struct"), Some(fields)) => {
            DataType::Struct(fields.iter().map(read_field).collect::<Result<_>>()?)
        }
        (Some("udt"), _) => DataType::UserDefined(Arc::new(UserDefinedType {
            sql_type: read_type(&json["sqlType"])?,
            python_class: text("pyClass"),
            serialized_python_class: text("serializedClass"),
            jvm_class: text("class"),
        })),
        _ => return Err(malformed(format_args!("{:.200}", json.to_string()))),
    })
}

fn read_field(json: &Json) -> Result<Field> {
    let name = json["name"].as_str();
    let name = name.ok_or_else(|| malformed("a field has no name"))?;
    let metadata = json["metadata"].as_object().cloned().unwrap_or_default();
    if let Some(collations) = metadata.get("__COLLATIONS") {
        return Err(Error::unsupported(format_args!("the collations {collations}")));
    }
    let nullable = json["nullable"].as_bool().unwrap_or(true);
    Ok(Field::new(name, read_type(&json["type"])?, nullable).with_metadata(metadata))
}

// As JSON text inside the outer format, which then need not be self-describing.
impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_json().to_string())
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = DataType::from_json(&String::deserialize(deserializer)?);
        let schema = parsed.and_then(DataType::into_schema);
        schema.map_err(serde::de::Error::custom)
    }
}
