package model

// FieldSQLTime is a date or a time as MySQL writes it inside JSON.
const FieldSQLTime = FieldVector + 1
