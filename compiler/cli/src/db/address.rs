//! The value of `--db`. It may hold a password, so no message repeats it.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use miette::Result;

use crate::failure::usage;

#[derive(Clone)]
pub enum Address {
    /// `None` is a database that lasts only as long as the connection.
    Sqlite(Option<PathBuf>),
    Duckdb(Option<PathBuf>),
    Postgres(Server),
    Mysql(Server),
}

/// A URL's parts under libpq's names (`user`, `password`, `host`, `port`, `dbname`), and its parameters.
pub type Server = BTreeMap<String, String>;

const FORMS: &str = "write postgres://USER@HOST/DATABASE, mysql://USER@HOST/DATABASE, duckdb:FILE or sqlite:FILE";

impl Address {
    /// A relative file is taken from `base`.
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        let (scheme, rest) = url.split_once(':').unwrap_or((url, ""));
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        let file = |path: &str| (!matches!(path, "" | ":memory:")).then(|| base.join(path));
        Ok(match scheme.to_lowercase().as_str() {
            "postgres" | "postgresql" => Self::Postgres(server(rest)?),
            "mysql" | "mariadb" => Self::Mysql(server(rest)?),
            "sqlite" | "sqlite3" => Self::Sqlite(file(rest)),
            "duckdb" => Self::Duckdb(file(rest)),
            // Anything that looks like another tool's connection string must not become a file's name.
            _ if url.is_empty() || url.contains("://") || url.contains(['=', '@']) => {
                return Err(usage(format!("the database is not in a known form; {FORMS}")));
            }
            _ if url.ends_with(".duckdb") || url.ends_with(".ddb") => Self::Duckdb(file(url)),
            _ => Self::Sqlite(file(url)),
        })
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Postgres(_) | Self::Mysql(_))
    }

    /// Whether it names a file that is not there.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Sqlite(Some(file)) | Self::Duckdb(Some(file)) if !file.exists())
    }

    /// A throwaway database in place of a file. A server stays as it is.
    pub fn scratch(&self) -> Self {
        match self {
            Self::Sqlite(_) => Self::Sqlite(None),
            Self::Duckdb(_) => Self::Duckdb(None),
            server => server.clone(),
        }
    }

    pub fn dialect_name(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "sqlite",
            Self::Duckdb(_) => "duckdb",
            Self::Postgres(_) => "postgres",
            Self::Mysql(_) => "mysql",
        }
    }
}

/// Reads `[user[:password]@][host[:port][,…]][/database][?name=value&…]`. A password needs no escapes for `@ / ? #`.
fn server(text: &str) -> Result<Server> {
    let text = text.strip_suffix('?').unwrap_or(text);
    let starts_parameters = |&(index, _): &(usize, &str)| {
        let name = text[index + 1..].split_once('=').map_or("", |(name, _)| name);
        let is_in_password =
            text[..index].contains(':') && !text[..index].contains(['@', '/']) && text[index..].contains('@');
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c)) && !is_in_password
    };
    let (text, parameters) =
        text.split_at(text.match_indices('?').find(starts_parameters).map_or(text.len(), |at| at.0));
    let (login, place) = text.rsplit_once('@').unwrap_or(("", text));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // Taken for a host or a database, a `password=` would be shown.
    if place.contains('=') {
        return Err(usage(format!("the parameters of the database's URL must follow a `?`; {FORMS}")));
    }
    let (hosts, dbname) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = (hosts.split(','))
        .map(|host| host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, "")))
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    if ports.iter().any(|port| !port.is_empty() && port.parse::<u16>().is_err()) {
        return Err(usage(format!("the database's port is not a number; {FORMS}")));
    }
    let (host, port) = (hosts.join(","), ports.join(","));
    let parts = [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", dbname)];
    let mut server = Server::new();
    let parameters = parameters.trim_start_matches('?').split_terminator('&').map(|pair| pair.split_once('='));
    for pair in parts.map(Some).into_iter().chain(parameters) {
        let (name, value) = pair.ok_or_else(|| usage("a parameter of the database's URL is not NAME=VALUE"))?;
        if !value.is_empty() {
            server.insert(name.to_owned(), percent_encoding::percent_decode_str(value).decode_utf8_lossy().into());
        }
    }
    Ok(server)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.dialect_name())?;
        match self {
            Self::Sqlite(file) | Self::Duckdb(file) => {
                file.as_deref().unwrap_or(Path::new(":memory:")).display().fmt(f)
            }
            Self::Postgres(server) | Self::Mysql(server) => {
                let part = |name| server.get(name).map_or("", String::as_str);
                write!(f, "//{}/{}", part("host"), part("dbname"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(url: &str) -> String {
        let pairs: Vec<_> = server(url).unwrap().iter().map(|(name, value)| format!("{name}={value}")).collect();
        pairs.join(" ")
    }

    #[test]
    fn urls_split_as_in_libpq() {
        assert_eq!(parts(""), "");
        assert_eq!(
            parts("u:p%40+@h:1/d?sslmode=require"),
            "dbname=d host=h password=p@+ port=1 sslmode=require user=u"
        );
        assert_eq!(parts("[::1]:1,b:2/d"), "dbname=d host=::1,b port=1,2");
        assert_eq!(parts("/d?host=/tmp&user=a@b"), "dbname=d host=/tmp user=a@b");
    }

    #[test]
    fn a_password_may_hold_any_sign() {
        assert_eq!(parts("u:a/b@c?d#e:f@h/d"), "dbname=d host=h password=a/b@c?d#e:f user=u");
        assert_eq!(parts("u:a?b=c@h/d"), "dbname=d host=h password=a?b=c user=u");
    }
}
