package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

// OllamaModel is the name under which Ollama serves all-MiniLM-L6-v2, whose vectors have 384 numbers.
const OllamaModel = "all-minilm"

const (
	ollamaVersion = "0.9.6"
	// The model is by the Sentence Transformers project, under the Apache License 2.0.
	modelRepository = "https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main/"
)

// modelFiles has the SHA-256 of each file that Ollama makes the model from.
var modelFiles = map[string]string{
	"config.json":             "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
	"1_Pooling/config.json":   "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23",
	"modules.json":            "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf",
	"model.safetensors":       "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
	"tokenizer.json":          "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
	"tokenizer_config.json":   "acb92769e8195aabd29b7b2137a9e6d6e25c476a4f15aa4355c233426c61576b",
	"special_tokens_map.json": "303df45a03609e4ead04bc3dc1536d0ab19b5358db685b6f3da123d05ec200e3",
}

// Ollama is a real embedding server, with OllamaModel.
type Ollama struct{ server }

// StartOllama starts a server, and waits until it answers.
func StartOllama(ctx context.Context) (*Ollama, error) {
	program, models, err := installOllama(ctx)
	if err != nil {
		return nil, err
	}
	return startOllama(ctx, program, func(own string) error { return cloneTree(models, own, linkFile) })
}

// URL is the base of the server's OpenAI API.
func (o *Ollama) URL() string { return "http://" + o.addr + "/v1" }

// Embed returns a text's vector, as an application gets that of a query.
func (o *Ollama) Embed(ctx context.Context, text string) ([]float32, error) {
	var answer struct {
		Data []struct{ Embedding []float32 }
	}
	body, err := o.postJSON(ctx, "/v1/embeddings", struct {
		Model string `json:"model"`
		Input string `json:"input"`
	}{OllamaModel, text})
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(body, &answer) != nil || len(answer.Data) != 1 {
		return nil, fmt.Errorf("ollama answers with no vector: %s", body)
	}
	return answer.Data[0].Embedding, nil
}

func startOllama(ctx context.Context, program string, fillModels func(dir string) error) (*Ollama, error) {
	o := &Ollama{}
	o.ready = func(ctx context.Context) error {
		return send(ctx, http.MethodGet, "http://"+o.addr+"/api/version", nil, io.Discard)
	}
	o.command = func() *exec.Cmd {
		cmd := exec.Command(program, "serve")
		cmd.Env = []string{"HOME=" + o.dir.path, "TMPDIR=" + o.dir.path, "OLLAMA_HOST=" + o.addr, "OLLAMA_MODELS=" + o.path("models")}
		return cmd
	}
	if err := startTogether(ctx, "ollama "+ollamaVersion, node{&o.server, 1, func() error { return fillModels(o.path("models")) }}); err != nil {
		return nil, err
	}
	return o, nil
}

// Close ends the server and removes its data. The server is stopped first, so that it ends the process that runs the model.
func (o *Ollama) Close() error {
	if o.PID() == 0 {
		return o.server.Close()
	}
	return errors.Join(o.Stop(), o.server.Close())
}

// installOllama returns the program, and a folder of models that has OllamaModel.
func installOllama(ctx context.Context) (program, models string, err error) {
	prefix, err := condaPackage(ctx, "ollama", ollamaVersion, "ollama=*=cpu*")
	if err != nil {
		return "", "", err
	}
	program = filepath.Join(prefix, "bin", "ollama")
	dir, err := cached(ctx, "ollama-"+OllamaModel, func(dir string) (err error) {
		o, err := startOllama(ctx, program, func(own string) error { return os.Mkdir(own, 0o755) })
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, o.Close()) }()
		if err := o.importModel(ctx); err != nil {
			return err
		}
		return cloneTree(o.path("models"), filepath.Join(dir, "models"), copyFile)
	})
	return program, filepath.Join(dir, "models"), err
}

// importModel uses the API, because `ollama create` leaves out the files that say how to pool. The server checks each digest.
func (o *Ollama) importModel(ctx context.Context) error {
	digests := map[string]string{}
	for name, sum := range modelFiles {
		var contents bytes.Buffer
		digests[name] = "sha256:" + sum
		if err := send(ctx, http.MethodGet, modelRepository+name, nil, &contents); err != nil {
			return err
		}
		if err := send(ctx, http.MethodPost, "http://"+o.addr+"/api/blobs/"+digests[name], &contents, io.Discard); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, err := o.postJSON(ctx, "/api/create", struct {
		Model  string            `json:"model"`
		Files  map[string]string `json:"files"`
		Stream bool              `json:"stream"`
	}{OllamaModel, digests, false})
	return err
}

func (o *Ollama) postJSON(ctx context.Context, path string, request any) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var answer bytes.Buffer
	err = send(ctx, http.MethodPost, "http://"+o.addr+path, bytes.NewReader(body), &answer)
	return answer.Bytes(), err
}

// send makes a request that must succeed.
func send(ctx context.Context, method, url string, body io.Reader, answer io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, err := io.ReadAll(io.LimitReader(response.Body, 1024))
		return errors.Join(fmt.Errorf("%s %s: %s: %s", method, url, response.Status, text), err)
	}
	_, err = io.Copy(answer, response.Body)
	return err
}
