package sql

import "regexp"

// Masked stands for a secret wherever one would be shown.
const Masked = "******"

const secretWord = `(?:SECRET|PASSWORD|TOKEN|CREDENTIAL|(?:ACCESS|PRIVATE|API)[_.-]?KEY)`

var (
	secretName    = regexp.MustCompile(`(?i)` + secretWord)
	routineSource = regexp.MustCompile(`(?is)(\bROUTINE\b.*?\bKAFKA\b).*`)
	urlLogin      = regexp.MustCompile(`://[^\s'"/:@]*:[^\s'"]*@`)
	// After any of these a password may follow, even if the statement is misspelt.
	passwordLead = regexp.MustCompile(`(?is)(\bIDENTIFIED\b|\bSET\b.*?\bPASSWORD\b|\bPASSWORD\s*\(|` +
		`['"\x60]\s*[\w.-]*` + secretWord + `[\w.-]*\s*['"\x60](?:\s|/\*.*?\*/|(?:--|#)[^\n]*\n)*=|` + // a property
		`\b(?:S3|MINIO)\.(?:SECRET_KEY|ACCESS_KEY|SESSION_TOKEN)\b|[?&](?:X-AMZ-[\w-]+|AWSACCESSKEYID|SIGNATURE)=|` + // or a signed URL
		`\b(?:AWS_)?(?:SECRET_KEY|ACCESS_KEY|SESSION_TOKEN)\s*=|\bAWS_TOKEN\s*=|` + // one of S3's, without quotes
		`\b(?:CREATE|ALTER)\b(?:\s|/\*.*?\*/)+USER\b\s*(?:IF\s+(?:NOT\s+)?EXISTS\s+)?(?:'\w*'|\w+)?(?:@'[\w.:%]*')?)(.*)`)
)

// WithoutSecrets returns the text of statements, valid or cut short, as others may see it.
func WithoutSecrets(text string) string {
	text = routineSource.ReplaceAllString(text, "$1 ("+Masked+")")
	text = urlLogin.ReplaceAllString(text, "://"+Masked+"@")
	if at := passwordLead.FindStringSubmatchIndex(text); at != nil && at[4] < len(text) {
		return text[:at[4]] + " " + Masked
	}
	return text
}

// IsSecret reports whether the property's value must not be shown.
func (p Property) IsSecret() bool { return secretName.MatchString(p.Key) }
