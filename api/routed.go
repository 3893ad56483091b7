package api

// A RoutedResult acknowledges the rows of several tables as durable.
type RoutedResult struct {
	Rows   int                    `json:"rows"`
	Tables map[string]WriteResult `json:"tables"` // by full name
}
