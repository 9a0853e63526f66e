package binlog

// sqlForeignKeys is USE_SQL_FOREIGN_KEY_F among the flags of MySQL's row events.
const sqlForeignKeys = 1 << 4

// CascadesLogged reports whether the rows that these changes cascaded to are logged too. It means nothing on MariaDB.
func (r *Rows) CascadesLogged() bool { return r.event.Flags&sqlForeignKeys != 0 }
