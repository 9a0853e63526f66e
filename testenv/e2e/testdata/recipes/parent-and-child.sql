CREATE TABLE questions (id INT PRIMARY KEY, title VARCHAR(80));
CREATE TABLE answers (id INT PRIMARY KEY, question_id INT NOT NULL, body VARCHAR(80));
INSERT INTO questions VALUES (1, 'How do I descale a kettle?'), (2, 'How do I oil a table?');
INSERT INTO answers VALUES (1, 1, 'Use vinegar'), (2, 2, 'Use lemon juice');
-- Changes
UPDATE answers SET question_id = 1 WHERE id = 2;
DELETE FROM answers WHERE id = 1;
DELETE FROM questions WHERE id = 2;
-- Documents
{"question-1": {"title": "How do I descale a kettle?", "thread": {"name": "question"}},
 "answer-2": {"body": "Use lemon juice", "thread": {"name": "answer", "parent": "question-1"}}}
