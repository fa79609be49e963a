// Posts a JSON body to each URL with Go's default client, which never uses a proxy for loopback.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

func ask(url, body string) error {
	request, err := http.NewRequest("POST", url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("A2A-Version", "1.0")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func main() {
	for _, url := range os.Args[2:] {
		if err := ask(url, os.Args[1]); err != nil {
			fmt.Print(err)
		}
		fmt.Println()
	}
}
