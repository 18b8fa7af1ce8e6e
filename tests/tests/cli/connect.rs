//! Reaching a server: passwords, variables and TLS.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
    process::Command,
};

use etlc_tests::{Outcome, Project, engine, etlc};

use crate::{COPY, call};

const PASSWORD: &str = "hun/ter@2";

#[test]
fn no_mistake_in_a_url_shows_its_password() {
    let project = Project::new(COPY);
    let nowhere = project.root().display();
    for line in [
        format!("--db postgres://me:{PASSWORD}@/db?host={nowhere}"),
        format!("--db mysql://me:{PASSWORD}@localhost/db?socket={nowhere}/socket"),
        format!("--db postgres:///db?host={nowhere}&password={PASSWORD}&sslmode=maybe"),
        format!("--db postgres://me:{PASSWORD}@localhost:port/db"),
        format!("--db oracle://me:{PASSWORD}@localhost/db"),
        format!("--db password={PASSWORD}"),
        format!("postgres://me:{PASSWORD}@localhost/db"),
        format!(". postgres://me:{PASSWORD}@localhost/db"),
    ] {
        let outcome = call(&project, &format!("run --run-date 2024-03-01 {line}"));
        assert!(
            !outcome.is_success() && !outcome.text().contains("hun") && !outcome.text().contains("ter@"),
            "{}",
            outcome.text()
        );
    }
    let help = Outcome::of(etlc().env("ETLC_DB", PASSWORD).args(["run", "--help"])).succeeds();
    assert!(!help.text().contains(PASSWORD));
}

/// Makes `NAME.crt` and `NAME.key`, signed by `ca.crt` unless it is an authority itself.
fn certificate(folder: &Path, name: &str, options: &str) {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -out {name}.crt -keyout {name}.key {options}"
    );
    Outcome::of(Command::new(engine::program("openssl")).current_dir(folder).args(line.split_whitespace())).succeeds();
}

#[test]
#[ignore = "needs database engines"]
fn postgres_is_reached_as_libpq_would() {
    engine::each_of(&["postgres"], |engine| {
        let project = Project::new(COPY);
        const SIGNED: &str =
            "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
        for (name, options) in [("ca", ""), ("other", ""), ("server", SIGNED), ("holder", SIGNED)] {
            certificate(project.root(), name, options);
        }
        let data = engine.query("show data_directory;").unwrap()[0][0].clone().unwrap();
        let data = Path::new(&data);
        for file in ["ca.crt", "server.crt", "server.key"] {
            fs::copy(project.path(file), data.join(file)).unwrap();
            chown(data.join(file), Some(data.metadata().unwrap().uid()), None).unwrap();
        }
        let rules = "local all all trust\nhostssl all me all scram-sha-256\nhostnossl all plain all trust\nhostssl all holder all cert\n";
        fs::write(data.join("pg_hba.conf"), rules).unwrap();
        let users = format!(
            "create user me superuser password '{PASSWORD}'; create user plain superuser; create user holder superuser;"
        );
        engine.query(&format!("{users} alter system set ssl = on; alter system set ssl_ca_file = 'ca.crt';")).unwrap();

        // A second start of the same data, since the harness's own listens on no port.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let control = |arguments: &[&str]| {
            let mut command = Command::new(engine::program("pg_ctl"));
            std::os::unix::process::CommandExt::uid(&mut command, data.metadata().unwrap().uid());
            Outcome::of(command.current_dir(data).args(["-D", ".", "--log=log", "--wait"]).args(arguments)).succeeds();
        };
        control(&["stop"]);
        control(&[
            "start",
            "-o",
            &format!("-c listen_addresses=127.0.0.1 -c fsync=off -p {port} -k {}", data.display()),
        ]);

        project.write("passwords", format!("other:*:*:*:wrong\n*:{port}:work:me:{PASSWORD}\n"));
        let connect = |url: &str, variables: &[(&str, &str)]| {
            let mut command = etlc();
            command.current_dir(project.root()).env_clear().env("HOME", project.root()).env("PGPORT", port.to_string());
            command.envs(variables.iter().copied()).args([
                "run",
                "--run-date",
                "2024-03-01",
                "--create-sources",
                "--db",
                url,
            ]);
            let outcome = Outcome::of(&mut command);
            assert!(!outcome.text().contains(PASSWORD));
            outcome
        };
        let by_address =
            |user: &str, parameters: &str| connect(&format!("postgres://{user}@127.0.0.1/work?{parameters}"), &[]);
        let me = format!("me:{PASSWORD}");
        for parameters in ["", "sslmode=allow", "sslmode=require", "sslmode=verify-ca&sslrootcert=ca.crt"] {
            by_address(&me, parameters).succeeds();
        }
        by_address(&me, "sslmode=disable").exits(1).says("no encryption");
        by_address(&me, "sslmode=verify-ca").exits(1).says("needs sslrootcert");
        by_address(&me, "sslmode=require&sslrootcert=other.crt").exits(1).says("UnknownIssuer");
        by_address(&me, "sslmode=verify-full&sslrootcert=ca.crt").exits(1).says("not valid for name");
        by_address(&me, "sslrootcert=system").exits(1).says("UnknownIssuer");
        by_address("me:wrong", "").exits(1).says("password authentication failed");
        by_address("plain", "").succeeds();
        by_address("plain", "sslmode=require").exits(1);
        by_address("holder", "sslmode=require&sslcert=holder.crt&sslkey=holder.key").succeeds();

        let variables = [
            ("PGHOST", "localhost"),
            ("PGHOSTADDR", "127.0.0.1"),
            ("PGUSER", "me"),
            ("PGDATABASE", "work"),
            ("PGSSLMODE", "verify-full"),
            ("PGSSLROOTCERT", "ca.crt"),
        ];
        connect("postgres://", &[&variables[..], &[("PGPASSWORD", PASSWORD)]].concat()).succeeds();
        connect("postgres://", &[&variables[..], &[("PGPASSFILE", "passwords")]].concat()).succeeds();
    });
}
