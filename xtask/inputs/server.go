// A Go program of ordinary size, for the benchmark. It is never run.
package main

import (
	"encoding/json"
	"html/template"
	"net/http"
)

func main() {
	page := template.Must(template.New("page").Parse("{{.}}"))
	http.HandleFunc("/", func(out http.ResponseWriter, request *http.Request) { page.Execute(out, request.URL) })
	http.HandleFunc("/json", func(out http.ResponseWriter, request *http.Request) { json.NewEncoder(out).Encode(request.Header) })
	http.ListenAndServe("localhost:0", nil)
}
